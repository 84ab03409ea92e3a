/* The compiler of a release before 5.3. It has the host's g++ build a .cpp file, with the C++ headers that it was told
 * to take. Given no such file it only has to start. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
	char *command[2 * argc + 1];
	int count = 0, compiles = 0;
	command[count++] = "g++";
	for (int i = 1; i < argc; i++) {
		compiles |= strstr(argv[i], ".cpp") != 0;
		if (!strcmp(argv[i], "-stdlib++-isystem")) command[count++] = "-nostdinc++";
		if (!strcmp(argv[i], "-stdlib++-isystem") || !strcmp(argv[i], "-cxx-isystem"))
			command[count++] = "-isystem";
		else if (strncmp(argv[i], "--offload-arch", 14))
			command[count++] = argv[i];
	}
	command[count] = 0;
	if (compiles) return execvp(command[0], command);
	printf("%s of ROCm %s\n", argv[0], RELEASE);
	return 0;
}
