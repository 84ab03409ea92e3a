/* The HSA runtime, which loads the image extension if it is there. */
#define _GNU_SOURCE
#include <dlfcn.h>

const char *hsa_release(void) { return RELEASE; }

const char *hsa_location(void) {
	Dl_info self;
	dladdr(hsa_location, &self);
	return self.dli_fname;
}

int hsa_init(void) {
	dlopen("libhsa-ext-image64.so.1", RTLD_NOW);
	return 0;
}
