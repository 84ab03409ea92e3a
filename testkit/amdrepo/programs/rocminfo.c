#include <stdio.h>

int hsa_init(void);
const char *hsa_release(void), *hsa_location(void);

int main(void) {
	hsa_init();
	printf("rocminfo %s, runtime %s at %s\n", RELEASE, hsa_release(), hsa_location());
	return 0;
}
