// The ioctl requests. Each returns an errno. They are matched by number, since their sizes grow with the kernel.

#define REQUEST(name) _IOC_NR(AMDKFD_IOC_##name)
#define ARGS(name) ((struct kfd_ioctl_##name##_args *)args)

static int kfd_request(unsigned number, void *args) {
  switch (number) {
  case REQUEST(GET_VERSION): // Linux 6.1's: no event ages, no debugger.
    *ARGS(get_version) = (struct kfd_ioctl_get_version_args){1, 11};
    return 0;
  case REQUEST(GET_PROCESS_APERTURES_NEW): {
    struct kfd_process_device_apertures *out =
        (void *)ARGS(get_process_apertures_new)->kfd_process_device_apertures_ptr;
    uint32_t *count = &ARGS(get_process_apertures_new)->num_of_nodes;
    if (!*count || *count > gpu_count) *count = gpu_count;
    for (unsigned i = 0; out && i < *count; i++)
      out[i] = (struct kfd_process_device_apertures){.lds_base = 1ull << 48,
                                                     .lds_limit = 1ull << 48 | UINT32_MAX,
                                                     .scratch_base = 2ull << 48,
                                                     .scratch_limit = 2ull << 48 | UINT32_MAX,
                                                     .gpuvm_base = 1 << 16,
                                                     .gpuvm_limit = (1ull << 47) - 1,
                                                     .gpu_id = gpus[i].id};
    return 0;
  }
  case REQUEST(GET_CLOCK_COUNTERS): {
    uint64_t now = nanoseconds(CLOCK_BOOTTIME);
    *ARGS(get_clock_counters) =
        (struct kfd_ioctl_get_clock_counters_args){now / 10, now, now, 1000000000, ARGS(get_clock_counters)->gpu_id, 0};
    return 0;
  }
  case REQUEST(SET_XNACK_MODE): // A negative value only asks.
    if (ARGS(set_xnack_mode)->xnack_enabled < 0) ARGS(set_xnack_mode)->xnack_enabled = 0;
    for (unsigned i = 0; i < gpu_count; i++)
      if (ARGS(set_xnack_mode)->xnack_enabled && gpus[i].version >= 100000) return EPERM;
    return 0;
  case REQUEST(AVAILABLE_MEMORY):
    ARGS(get_available_memory)->available = 8ull << 30;
    return 0;
  case REQUEST(ALLOC_MEMORY_OF_GPU):
    return allocate(args);
  case REQUEST(FREE_MEMORY_OF_GPU):
    buffers[(ARGS(free_memory_of_gpu)->handle - 1) % COUNT(buffers)].size = 0;
    return 0;
  case REQUEST(MAP_MEMORY_TO_GPU):
  case REQUEST(UNMAP_MEMORY_FROM_GPU):
    ARGS(map_memory_to_gpu)->n_success = ARGS(map_memory_to_gpu)->n_devices;
    return 0;
  case REQUEST(CREATE_EVENT):
    return create_event(args);
  case REQUEST(DESTROY_EVENT):
    events[ARGS(destroy_event)->event_id % COUNT(events)].used = false;
    return 0;
  case REQUEST(SET_EVENT):
    set_event(ARGS(set_event)->event_id);
    return 0;
  case REQUEST(RESET_EVENT):
    events[ARGS(reset_event)->event_id % COUNT(events)].set = false;
    return 0;
  case REQUEST(WAIT_EVENTS):
    return wait_events(args);
  case REQUEST(CREATE_QUEUE):
    return create_queue(args);
  case REQUEST(DESTROY_QUEUE):
    queues[ARGS(destroy_queue)->queue_id % COUNT(queues)].ring = NULL;
    return 0;
  case REQUEST(
      GET_TILE_CONFIG): // Debian's runtime asserts on the tables' lengths, and before gfx9 that mode 8 is linear.
    ((uint32_t *)ARGS(get_tile_config)->tile_config_ptr)[8] = 4;
    ARGS(get_tile_config)->num_tile_configs = 32, ARGS(get_tile_config)->num_macro_tile_configs = 16;
    return 0;
  case REQUEST(SVM):
  case 0x82:
    return EINVAL; // The debugger's, in AMD's own driver.
  case REQUEST(ACQUIRE_VM):
  case REQUEST(SET_MEMORY_POLICY):
  case REQUEST(SET_SCRATCH_BACKING_VA):
  case REQUEST(SET_TRAP_HANDLER):
  case REQUEST(SET_CU_MASK):
  case REQUEST(UPDATE_QUEUE):
  case REQUEST(ALLOC_QUEUE_GWS):
    return 0;
  }
  note("unknown KFD request %#x\n", number);
  return EINVAL;
}

// drm_request answers what libdrm_amdgpu asks when it opens a device. The layouts are drm.h's and amdgpu_drm.h's.
static int drm_request(struct gpu *gpu, unsigned number, void *args) {
  enum { VERSION = 0x00, GET_CLIENT = 0x05, AMDGPU_INFO = 0x45, ACCEL_WORKING = 0x00, DEV_INFO = 0x16 };
  if (number == GET_CLIENT) return 0;
  if (number == VERSION) {
    struct {
      int major, minor, patch;
      struct {
        size_t length;
        char *text;
      } strings[3];
    } *version = args;
    version->major = 3, version->minor = 49, version->patch = 0;
    EACH (string, version->strings) {
      if (string->text) memcpy(string->text, "amdgpu", string->length < 6 ? string->length : 6);
      string->length = 6;
    }
    return 0;
  }
  if (number == AMDGPU_INFO) {
    struct {
      void *answer;
      uint32_t size, query;
    } *info = args;
    uint32_t words[64] = {info->query == ACCEL_WORKING}, major = gpu->version / 10000;
    if (info->query == DEV_INFO) {
      words[0] = gpu->device;
      words[3] = 0xc1; // the PCI revision, by which libdrm looks up the name
      words[4] = major >= 12 ? 152 : major == 11 ? 145 : major == 10 ? 143 : major == 8 ? 130 : 141; // the family
      words[7] = 100000;                                          // the clock, in kHz
      words[36] = 1 << 21, words[39] = 1 << 15, words[40] = 4096; // addresses: first, last, alignment
    }
    memset(info->answer, 0, info->size);
    memcpy(info->answer, words, info->size < sizeof words ? info->size : sizeof words);
    return 0;
  }
  note("unknown DRM request %#x\n", number);
  return EINVAL;
}
