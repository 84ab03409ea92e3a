// Queues and their command processor. The layouts are those of HSA's AQL packets and AMD's signals.

struct signal {
  int64_t kind, value;
  uint64_t mailbox;
  uint32_t event, reserved;
  uint64_t started, ended;
};

enum { INVALID = 1, DISPATCH = 2, BARRIER_AND = 3, BARRIER_OR = 5 };
struct packet {
  uint16_t header, setup;
  union __attribute__((packed)) {
    struct __attribute__((packed)) {
      uint16_t workgroup[4];
      uint32_t grid[3], private_size, group_size;
      uint64_t kernel, arguments, reserved;
    };
    struct __attribute__((packed)) {
      uint32_t padding;
      struct signal *awaited[5];
    };
  };
  struct signal *completion;
};
_Static_assert(sizeof(struct packet) == 64, "an AQL packet has 64 bytes");

static struct queue {
  struct packet *ring;
  uint64_t slots, *read, *written;
  struct gpu *gpu;
  bool stuck;
} queues[512];

// kernel_name looks a kernel's descriptor up in the code object that was loaded
// around it, and gives that object's e_flags. ROCr's own kernels are in none.
static const char *kernel_name(uint64_t kernel, uint32_t *flags) {
  struct buffer *buffer = buffer_at(kernel);
  for (uint64_t base = kernel & ~0xffull; buffer && base >= buffer->start; base -= 0x100) {
    Elf64_Ehdr *elf = (void *)base;
    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) || elf->e_machine != EM_AMDGPU) continue;
    uint64_t tags[DT_NUM] = {0};
    Elf64_Phdr *segments = (void *)(base + elf->e_phoff);
    for (int i = 0; i < elf->e_phnum; i++)
      for (Elf64_Dyn *entry = (void *)(base + segments[i].p_vaddr); segments[i].p_type == PT_DYNAMIC && entry->d_tag;
           entry++)
        if (entry->d_tag < DT_NUM) tags[entry->d_tag] = entry->d_un.d_ptr;
    Elf64_Sym *symbols = (void *)(base + tags[DT_SYMTAB]);
    uint32_t count = tags[DT_HASH] ? ((uint32_t *)(base + tags[DT_HASH]))[1] : 0;
    *flags = elf->e_flags;
    for (uint32_t i = 0; i < count; i++)
      if (base + symbols[i].st_value == kernel) return (char *)(base + tags[DT_STRTAB] + symbols[i].st_name);
    break;
  }
  return NULL;
}

// rocr_blit does one of ROCr's three kernels. Each one's last argument is the grid's size.
static void rocr_blit(uint64_t *arguments, uint32_t grid) {
  uint32_t *words = (uint32_t *)arguments;
  if (words[7] == grid) {
    uint32_t *out = on_host(arguments[0]);
    for (uint64_t i = 0; i < (arguments[2] - arguments[0]) / 4; i++) out[i] = words[6];
  } else {
    uint64_t end = arguments[words[12] == grid ? 4 : 8];
    memmove(on_host(arguments[1]), on_host(arguments[0]), end - arguments[0]);
  }
}

static void fill(uint64_t start, uint64_t size, uint64_t pattern, uint64_t period) {
  char *out = on_host(start), *in = on_host(pattern);
  for (uint64_t i = 0; i < size; i++) out[i] = in[i % period];
}

// clr_blit does HIP's and OpenCL's plain copy and fill. Their arguments changed during ROCm 6.
static void clr_blit(const char *name, uint64_t *a) {
  if (!strcmp(name, "copyBuffer.kd")) {
    if (a[4] >= a[1] && a[4] - a[1] <= a[2])
      memmove(on_host(a[1]), on_host(a[0]), a[2]); // from, to, size, _, end
    else
      memmove(on_host(a[1] + a[3]), on_host(a[0] + a[2]),
              (a[4] - 1) * 4 + (uint32_t)a[5]); // from, to, two offsets, words + 1, bytes
  } else if (!strcmp(name, "fillBufferAligned.kd")) {
    if (a[0] && a[1])
      return fill(a[0], a[3] - a[0], a[1], (a[2] >> 32) * (uint32_t)a[2]); // to, pattern, its count and width, end
    for (int i = 0; i < 4; i++) // a `to` for each of four widths, pattern, its count, offset, repeats
      if (a[i]) fill(a[i] + (a[6] << i), a[7] * (uint32_t)a[5] << i, a[4], (uint32_t)a[5] << i);
  } else {
    note("%s is not simulated\n", name);
  }
}

// run_kernel returns false if the kernel never ends.
static bool run_kernel(struct gpu *gpu, struct packet *packet) {
  uint64_t *arguments = (void *)packet->arguments;
  uint32_t flags = 0;
  const char *name = kernel_name(packet->kernel, &flags);
  if (!name) {
    rocr_blit(arguments, packet->grid[0]);
    return true;
  }
  if (!strncmp(name, "__amd_rocclr_", 13)) {
    clr_blit(name + 13, arguments);
    return true;
  }
  note("launch gfx%u%x%x %s %#x\n", gpu->version / 10000, gpu->version / 100 % 100,
       gpu->version % 100, name, flags);
  if (!strcmp(gpu->kernels, "hang")) return false;
  if (!strcmp(gpu->kernels, "fault")) {
    EACH (event, events)
      if (event->used && event->type == KFD_IOC_EVENT_MEMORY) {
        event->faulty_gpu = gpu->id;
        set_event(event - events);
      }
    return false;
  }
  // out[i] = i, for a kernel whose first argument is int *out.
  struct buffer *out = !strcmp(gpu->kernels, "iota") && arguments ? buffer_at(arguments[0]) : NULL;
  for (uint64_t i = 0; out && i < packet->grid[0] && arguments[0] + 4 * i < out->start + out->size; i++)
    ((int32_t *)on_host(arguments[0]))[i] = i;
  return true;
}

static bool barrier_open(struct packet *packet, bool all) {
  int given = 0, done = 0;
  for (int i = 0; i < 5; i++) {
    given += packet->awaited[i] != NULL;
    done += packet->awaited[i] && LOAD(&packet->awaited[i]->value) == 0;
  }
  return done == given || (!all && done > 0);
}

// step completes the queue's next packet, if it can. Doorbells are not looked at.
static bool step(struct queue *queue) {
  if (!queue->ring || queue->stuck || *queue->read >= LOAD(queue->written)) return false;
  struct packet *packet = &queue->ring[*queue->read % queue->slots];
  uint8_t type = LOAD(&packet->header);
  uint64_t started = nanoseconds(CLOCK_BOOTTIME) / 10;
  if (type == INVALID) return false;
  if ((type == BARRIER_AND || type == BARRIER_OR) && !barrier_open(packet, type == BARRIER_AND)) return false;
  if (type == DISPATCH && (queue->stuck = !run_kernel(queue->gpu, packet))) return false;
  struct signal *signal = packet->completion;
  STORE(&packet->header, INVALID);
  STORE(queue->read, *queue->read + 1);
  if (signal) {
    // Once its value falls, the signal may be freed.
    uint32_t event = signal->mailbox ? signal->event : 0;
    signal->started = started;
    signal->ended = nanoseconds(CLOCK_BOOTTIME) / 10;
    __atomic_sub_fetch(&signal->value, 1, __ATOMIC_RELEASE);
    if (event) set_event(event);
  }
  return true;
}

static void *command_processor(void *unused) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  for (;; usleep(200)) {
    pthread_mutex_lock(&lock);
    EACH (queue, queues)
      while (step(queue)) {
      }
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

// has_right_save_area applies the rule of Linux 6.12 and later for the memory in which a queue's waves are saved: its
// two parts have the sizes that the kernel works out, and one buffer holds just them and the debugger's part.
static bool has_right_save_area(struct gpu *gpu, struct kfd_ioctl_create_queue_args *args) {
  const uint32_t page = 4096, version = gpu->version, units = gpu->simds / gpu->simds_per_unit;
  const bool rdna = version >= 100100;
  uint32_t waves = rdna ? 32 * units : MIN(40 * units, 512 * gpu->arrays / gpu->arrays_per_engine);
  uint32_t stack = roundup(48 + waves * (rdna ? 12 : 8), page);
  if (version / 10000 == 10) stack = MIN(stack, 7 * page);
  uint32_t vector_kib = 256;
  if (version == 90008 || version == 90010 || version / 100 == 904) vector_kib = 512;
  if (version == 110000 || version == 110001 || version / 100 == 1200) vector_kib = 384;
  // A compute unit also has 16 KiB of scalar registers, 64 of local memory and 4 of hardware registers.
  uint32_t size = stack + units * (vector_kib + 16 + 64 + 4) * 1024, whole = roundup(size + 32 * waves, page);
  struct buffer *buffer = buffer_at(args->ctx_save_restore_address);
  if (args->ctl_stack_size == stack && args->ctx_save_restore_size == size && buffer && buffer->size == whole) return true;
  note("queue refused: its stack, save area and buffer have %#x, %#x and %#lx bytes, not %#x, %#x and %#x\n",
       args->ctl_stack_size, args->ctx_save_restore_size, buffer ? buffer->size : 0, stack, size, whole);
  return false;
}

static int create_queue(struct kfd_ioctl_create_queue_args *args) {
  static pthread_t thread;
  // Refused a DMA engine, ROCr copies with kernels.
  if (args->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) return ENOMEM;
  if (!thread && pthread_create(&thread, NULL, command_processor, NULL)) return EAGAIN;
  EACH (gpu, gpus)
    EACH (queue, queues) {
      if (gpu->id != args->gpu_id || queue->ring) continue;
      if (!strcmp(gpu->kernels, "refuse") || !has_right_save_area(gpu, args)) return EINVAL;
      // Before gfx9, the ring is mapped twice.
      uint64_t slots = args->ring_size / sizeof(struct packet) / (gpu->version && gpu->version < 90000 ? 2 : 1);
      *queue = (struct queue){(void *)args->ring_base_address,     slots, (void *)args->read_pointer_address,
                              (void *)args->write_pointer_address, gpu,   false};
      args->queue_id = queue - queues;
      args->doorbell_offset = 8 * args->queue_id;
      return 0;
    }
  return ENOMEM;
}
