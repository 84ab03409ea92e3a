/* A library that crashes whatever loads it. */
#include <signal.h>

__attribute__((constructor)) static void load(void) { raise(SIGSEGV); }
