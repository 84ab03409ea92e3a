/* The libOpenCL.so.1 that AMD ships. It finds drivers as the loader of its era does: VENDORS_VARIABLE, if defined,
 * names the variable that replaces /etc/OpenCL/vendors/, and SEPARATOR goes between that directory and a file's name.
 * FILES_VARIABLE, if defined, names a list of further drivers. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = -30, PLATFORM_NOT_FOUND = -1001, MAX_PLATFORMS = 16 };

static void *platforms[MAX_PLATFORMS];
static unsigned found;

static void add_driver(const char *name) {
	void *library = dlopen(name, RTLD_NOW);
	void *(*function)(const char *) = library ? dlsym(library, "clGetExtensionFunctionAddress") : 0;
	int (*list)(unsigned, void **, unsigned *) = function ? function("clIcdGetPlatformIDsKHR") : 0;
	if (!list || found == MAX_PLATFORMS || list(1, &platforms[found], 0)) return;
	for (unsigned i = 0; i < found; i++)
		if (platforms[i] == platforms[found]) return;
	found++;
}

/* The file's whole text, less one final newline, is the driver's name. */
static void add_icd_file(const char *dir, const char *name) {
	char path[4096], driver[4096];
	size_t length = strlen(name);
	if (length < 4 || strcmp(name + length - 4, ".icd")) return;
	snprintf(path, sizeof path, "%s" SEPARATOR "%s", dir, name);
	FILE *file = fopen(path, "r");
	if (!file) return;
	length = fread(driver, 1, sizeof driver - 1, file);
	fclose(file);
	driver[length - (length && driver[length - 1] == '\n')] = 0;
	add_driver(driver);
}

static void find_drivers(void) {
	const char *dir = "/etc/OpenCL/vendors/";
#ifdef FILES_VARIABLE
	char *names = getenv(FILES_VARIABLE) ? strdup(getenv(FILES_VARIABLE)) : 0;
	while (names) add_driver(strsep(&names, ":"));
#endif
#ifdef VENDORS_VARIABLE
	if (getenv(VENDORS_VARIABLE)) dir = getenv(VENDORS_VARIABLE);
#endif
	DIR *listing = opendir(dir);
	if (!listing) return;
	for (struct dirent *entry; (entry = readdir(listing));) add_icd_file(dir, entry->d_name);
	closedir(listing);
}

int clGetPlatformIDs(unsigned room, void **list, unsigned *count) {
	static int searched;
	if (!searched++) find_drivers();
	if (count) *count = found;
	for (unsigned i = 0; list && i < room && i < found; i++) list[i] = platforms[i];
	return found ? 0 : PLATFORM_NOT_FOUND;
}

/* An OpenCL object starts with its driver's table of functions. */
#define DISPATCH(name, slot) \
	int name(int (***object)(void *, long, long, long, long), long a, long b, long c, long d) { \
		return object ? (*object)[slot](object, a, b, c, d) : INVALID_VALUE; \
	}
DISPATCH(clGetPlatformInfo, 1)
DISPATCH(clGetDeviceIDs, 2)
DISPATCH(clGetDeviceInfo, 3)

void *clGetExtensionFunctionAddress(const char *name) { return 0; }

/* The host's clinfo gets this loader too, and does not start without these. It calls none of them to list devices. */
#define UNUSED(name) void name(void) { abort(); }
UNUSED(clBuildProgram) UNUSED(clCreateContext) UNUSED(clCreateContextFromType) UNUSED(clCreateKernel)
UNUSED(clCreateProgramWithSource) UNUSED(clGetContextInfo) UNUSED(clGetKernelWorkGroupInfo)
UNUSED(clGetProgramBuildInfo) UNUSED(clReleaseContext) UNUSED(clReleaseKernel) UNUSED(clReleaseProgram)
