// GPU memory. A GPU address is an address of the process, and a handle is an index plus one.

// A program's own pages, once pinned, have a second address for the GPU: `host` is their first.
static struct buffer { uint64_t start, size, host; } buffers[16384];

static int allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *args) {
  EACH (buffer, buffers) {
    if (buffer->size) continue;
    *buffer = (struct buffer){args->va_addr, args->size, args->va_addr};
    args->handle = buffer - buffers + 1;
    if (args->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
      buffer->host = args->mmap_offset;
    } else {
      // The runtime has only reserved the range. Our GPU needs it even if the CPU does not.
      mprotect((void *)args->va_addr, args->size, PROT_READ | PROT_WRITE);
      args->mmap_offset = args->handle << 12;
    }
    return 0;
  }
  return ENOMEM;
}

static struct buffer *buffer_at(uint64_t address) {
  EACH (buffer, buffers)
    if (address - buffer->start < buffer->size) return buffer;
  return NULL;
}

static void *on_host(uint64_t address) {
  struct buffer *buffer = buffer_at(address);
  return (void *)(buffer ? address - buffer->start + buffer->host : address);
}
