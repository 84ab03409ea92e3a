/* The clinfo that AMD ships beside its loader. */
#include <stdio.h>

enum { DEVICE_TYPE_GPU = 4, DEVICE_NAME = 0x102b };

int clGetPlatformIDs(unsigned, void **, unsigned *);
int clGetDeviceIDs(void *, unsigned long, unsigned, void **, unsigned *);
int clGetDeviceInfo(void *, unsigned, size_t, void *, size_t *);

int main(void) {
	void *platform, *device;
	unsigned platforms = 0, devices = 0;
	char name[128];
	int error = clGetPlatformIDs(1, &platform, &platforms);
	if (error) {
		fprintf(stderr, "ERROR: clGetPlatformIDs(%d)\n", error);
		return 1;
	}
	clGetDeviceIDs(platform, DEVICE_TYPE_GPU, 1, &device, &devices);
	printf("Number of platforms: %u\nNumber of devices: %u\n", platforms, devices);
	if (devices && !clGetDeviceInfo(device, DEVICE_NAME, sizeof name, name, 0)) printf("Name: %s\n", name);
	return 0;
}
