// KFD events. An id is an index, and 0 is never given out.

static struct event {
  bool used, set, auto_reset;
  uint32_t type, faulty_gpu;
} events[KFD_SIGNAL_EVENT_LIMIT];

static void set_event(uint32_t id) {
  events[id % COUNT(events)].set = true;
  pthread_cond_broadcast(&changed);
}

static int create_event(struct kfd_ioctl_create_event_args *args) {
  EACH (event, events) {
    if (event->used || event == events) continue;
    *event = (struct event){.used = true, .auto_reset = args->auto_reset, .type = args->event_type};
    args->event_id = args->event_slot_index = args->event_trigger_data = event - events;
    args->event_page_offset = 1 << 12;
    return 0;
  }
  return ENOMEM;
}

static int wait_events(struct kfd_ioctl_wait_events_args *args) {
  struct kfd_event_data *wanted = (void *)args->events_ptr;
  // The kernel wakes every waiter, and here the first one resets the event. So
  // waits are cut short: the runtime looks at its signals, and waits again.
  const uint32_t longest_ms = 5;
  uint64_t end = nanoseconds(CLOCK_REALTIME) + (args->timeout < longest_ms ? args->timeout : longest_ms) * 1000000ull;
  struct timespec deadline = {end / 1000000000, end % 1000000000};
  args->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
  for (;;) {
    uint32_t ready = 0;
    for (uint32_t i = 0; i < args->num_events; i++) ready += events[wanted[i].event_id % COUNT(events)].set;
    if (args->wait_for_all ? ready == args->num_events : ready > 0) break;
    if (pthread_cond_timedwait(&changed, &lock, &deadline)) return 0;
  }
  for (uint32_t i = 0; i < args->num_events; i++) {
    struct event *event = &events[wanted[i].event_id % COUNT(events)];
    if (event->set && event->faulty_gpu)
      wanted[i].memory_exception_data =
          (struct kfd_hsa_memory_exception_data){.failure.NotPresent = 1, .gpu_id = event->faulty_gpu};
    if (event->auto_reset) event->set = false;
  }
  args->wait_result = KFD_IOC_WAIT_RESULT_COMPLETE;
  return 0;
}
