// The functions that replace those of libc and libdrm.

// A tracer sees only system calls. So each answered request is also made for real, with two more arguments: this mark,
// and the errno, which a seccomp filter hands back as the call's result.
#define ANSWERED 0x6b666473

static void install_filter(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ioctl, 0, 5),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
      BPF_JUMP(BPF_JMP | BPF_JEQ, ANSWERED, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[4])),
      BPF_STMT(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO),
      BPF_STMT(BPF_RET | BPF_A, 0),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &(struct sock_fprog){COUNT(steps), steps}))
    note("no seccomp filter: a tracer sees every request fail\n");
}

static void show_to_tracers(int fd, unsigned long request, void *args, int error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int saved = errno;
  pthread_once(&once, install_filter);
  syscall(SYS_ioctl, fd, request, args, ANSWERED, error);
  errno = saved;
}

int ioctl(int fd, unsigned long request, ...) {
  va_list list;
  va_start(list, request);
  void *args = va_arg(list, void *);
  va_end(list);
  int device = _IOC_TYPE(request) == AMDKFD_IOCTL_BASE || _IOC_TYPE(request) == 'd' ? device_of(fd) : 0, error = ENODEV;
  if (!device) return syscall(SYS_ioctl, fd, request, args, 0);
  pthread_mutex_lock(&lock);
  if (device == KFD) error = kfd_request(_IOC_NR(request), args);
  EACH (gpu, gpus)
    if ((int)gpu->minor == device) error = drm_request(gpu, _IOC_NR(request), args);
  pthread_mutex_unlock(&lock);
  if (device == KFD) show_to_tracers(fd, request, args, error);
  return error ? (errno = error, -1) : 0;
}

// Buffers, doorbells and registers all become fresh memory.
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
  if (fd >= 0 && !(flags & MAP_ANONYMOUS) && device_of(fd))
    protection = PROT_READ | PROT_WRITE, flags = (flags & MAP_FIXED) | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
    fd = -1, offset = 0;
  return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}
void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));

// libdrm_amdgpu tells devices apart by this name, which an ordinary file would lack.
char *drmGetPrimaryDeviceNameFromFd(int fd) {
  char *name;
  return device_of(fd) >= 128 && asprintf(&name, "/dev/dri/card%d", device_of(fd) - 128) > 0 ? name : NULL;
}

// Debian's rocminfo 5.2.3 runs lsmod, and nothing can be added to /proc.
FILE *fopen(const char *path, const char *mode) {
  static char modules[] = "amdgpu 9596928 0 - Live 0x0000000000000000\n";
  if (path && !strcmp(path, "/proc/modules")) return fmemopen(modules, strlen(modules), "r");
  return ((typeof(&fopen))dlsym(RTLD_NEXT, "fopen"))(path, mode);
}
FILE *fopen64(const char *, const char *) __attribute__((alias("fopen")));
