package kfdsim

import (
	"testing"

	"rocmup/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// queueSource asks a Radeon VII for a queue with a control stack and a debugger's area of the given sizes.
const queueSource = `#include <fcntl.h>
#include <linux/kfd_ioctl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
int main(int argc, char **argv) {
  unsigned stack = atoi(argv[1]) << 10, area = stack + (60 * 340 << 10), whole = area + (atoi(argv[2]) << 10);
  static __u64 ring[64], position;
  int driver = open("/dev/kfd", O_RDWR);
  struct kfd_ioctl_alloc_memory_of_gpu_args buffer = {.va_addr = (__u64)valloc(whole), .size = whole};
  struct kfd_ioctl_create_queue_args queue = {(__u64)ring, (__u64)&position, (__u64)&position, .ring_size = sizeof ring,
      .gpu_id = 4001, .queue_type = KFD_IOC_QUEUE_TYPE_COMPUTE_AQL, .ctx_save_restore_address = buffer.va_addr,
      .ctx_save_restore_size = area, .ctl_stack_size = stack};
  ioctl(driver, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, &buffer);
  printf(ioctl(driver, AMDKFD_IOC_CREATE_QUEUE, &queue) ? "%m" : "created");
}
`

func TestAQueueNeedsTheSaveAreaThatLinuxWorksOut(t *testing.T) {
	w := testkit.NewWorld(t)
	Attach(w, GPUs("gfx906")...)
	w.Write("queue.c", queueSource)
	w.Exec("cc", "-I"+testkit.Checkout()+"/testkit/kfdsim/driver", "-o", "queue", "queue.c").OK()
	w.Sh("./queue 20 64").OK().Prints("created")
	// ROCm 2.10 and 3.1 ask for this stack, and releases through 3.8 leave out the debugger's area.
	w.Sh("./queue 16 64").OK().Prints("Invalid argument")
	w.Sh("./queue 20 0").OK().Prints("Invalid argument")
}
