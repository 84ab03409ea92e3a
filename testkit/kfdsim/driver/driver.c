// A stand-in for the amdgpu kernel driver, loaded with LD_PRELOAD. The Go package makes the topology in /sys, and
// /dev/kfd and /dev/dri/renderD* as ordinary files.
//
// GPU memory is ordinary memory, and one thread is the command processor of all queues. No GPU instruction is executed:
// the runtime's copy and fill kernels are done on the CPU, and a program's kernel does what the word in the GPU's
// render file says (see run_kernel).
//
// A line for each kernel, and for each unknown request, is appended to /dev/kfdsim.log.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/ioctl.h>
#include <linux/kfd_ioctl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NODES "/sys/devices/virtual/kfd/kfd/topology/nodes"
#define RENDER "/dev/dri/renderD"
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EACH(item, array) for (typeof(&*array) item = array; item < array + COUNT(array); item++)
#define LOAD(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define STORE(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

// One lock guards all state; `changed` says that an event was set.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...) {
  FILE *log = fopen("/dev/kfdsim.log", "ae");
  if (!log) return;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(log, format, arguments);
  va_end(arguments);
  fclose(log);
}

static uint64_t nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

// Each part uses the ones before it.
#include "gpus.h"
#include "memory.h"
#include "events.h"
#include "queues.h"
#include "requests.h"
#include "interpose.h"
