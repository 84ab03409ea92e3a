// Reads the GPUs from the topology, and recognises their device files.

static struct gpu {
  uint32_t id, minor, device, version; // version is gfx_target_version
  uint32_t simds, simds_per_unit, arrays, arrays_per_engine;
  char kernels[16];
} gpus[64];
static unsigned gpu_count;

static void read_topology(void) {
  for (unsigned node = 0; gpu_count < COUNT(gpus); node++) {
    struct gpu gpu = {0};
    char path[128], key[64];
    unsigned long long value;
    snprintf(path, sizeof path, NODES "/%u/gpu_id", node);
    FILE *file = fopen(path, "re");
    if (!file) return;
    bool is_gpu = fscanf(file, "%u", &gpu.id) == 1 && gpu.id;
    fclose(file);
    snprintf(path, sizeof path, NODES "/%u/properties", node);
    if (!is_gpu || !(file = fopen(path, "re"))) continue;
    while (fscanf(file, "%63s %llu", key, &value) == 2) {
      if (!strcmp(key, "drm_render_minor")) gpu.minor = value;
      if (!strcmp(key, "device_id")) gpu.device = value;
      if (!strcmp(key, "gfx_target_version")) gpu.version = value;
      if (!strcmp(key, "simd_count")) gpu.simds = value;
      if (!strcmp(key, "simd_per_cu")) gpu.simds_per_unit = value;
      if (!strcmp(key, "array_count")) gpu.arrays = value;
      if (!strcmp(key, "simd_arrays_per_engine")) gpu.arrays_per_engine = value;
    }
    fclose(file);
    snprintf(path, sizeof path, RENDER "%u", gpu.minor);
    if (!(file = fopen(path, "re"))) continue;
    if (fscanf(file, "%15s", gpu.kernels) != 1) gpu.kernels[0] = 0;
    fclose(file);
    gpus[gpu_count++] = gpu;
  }
}

// device_of returns KFD for /dev/kfd, the minor for a render node, and else 0.
enum { KFD = -1 };
static int device_of(int fd) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  char link[32], path[32] = "";
  int saved = errno, device = 0;
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) > 0) {
    if (!strcmp(path, "/dev/kfd"))
      device = KFD;
    else
      sscanf(path, RENDER "%d", &device);
  }
  if (device) pthread_once(&once, read_topology);
  errno = saved;
  return device;
}
