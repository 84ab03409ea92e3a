/* An OpenCL driver that a real ICD loader accepts. It shows one made-up device,
 * or silently none if a library in LOADS does not load. */
#include <dlfcn.h>
#include <string.h>

enum { DEVICE_NOT_FOUND = -1, INVALID_VALUE = -30 };
enum { PLATFORM_VERSION = 0x901, PLATFORM_NAME, PLATFORM_VENDOR, PLATFORM_EXTENSIONS, ICD_SUFFIX = 0x920, DEVICE_NAME = 0x102b };

int hsa_init(void);

static void *dispatch[256];
static struct object { void **dispatch; } platform = {dispatch}, device = {dispatch};

static int answer(const char *text, size_t room, void *value, size_t *length) {
	if (length) *length = strlen(text) + 1;
	if (value && room <= strlen(text)) return INVALID_VALUE;
	if (value) strcpy(value, text);
	return 0;
}

static int describe(struct object *object, unsigned what, size_t room, void *value, size_t *length) {
	switch (what) {
	case PLATFORM_VERSION: return answer("OpenCL 2.1 AMD-APP", room, value, length);
	case PLATFORM_NAME: return answer("AMD Accelerated Parallel Processing", room, value, length);
	case PLATFORM_VENDOR: return answer("Advanced Micro Devices, Inc.", room, value, length);
	case PLATFORM_EXTENSIONS: return answer("cl_khr_icd", room, value, length);
	case ICD_SUFFIX: return answer("AMD", room, value, length);
	case DEVICE_NAME: return answer("stand-in device of ROCm " RELEASE, room, value, length);
	}
	return INVALID_VALUE;
}

static int devices(struct object *owner, unsigned long type, unsigned room, struct object **list, unsigned *count) {
	static const char *loads[] = {LOADS 0};
	if (count) *count = 0;
	hsa_init();
	for (const char **name = loads; *name; name++)
		if (!dlopen(*name, RTLD_NOW)) return DEVICE_NOT_FOUND;
	if (count) *count = 1;
	if (list && room) *list = &device;
	return 0;
}

static int platforms(unsigned room, struct object **list, unsigned *count) {
	if (count) *count = 1;
	if (list && room) *list = &platform;
	return 0;
}

static void *dispatch[256] = {platforms, describe, devices, describe};

void *clGetExtensionFunctionAddress(const char *name) {
	if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return platforms;
	if (!strcmp(name, "clGetPlatformInfo")) return describe;
	return 0;
}
