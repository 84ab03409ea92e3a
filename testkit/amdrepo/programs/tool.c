/* A command that only has to start. */
#include <stdio.h>

int main(int argc, char **argv) {
	printf("%s of ROCm %s\n", argv[0], RELEASE);
	return 0;
}
