// For LD_PRELOAD. Counts the calls that change files. At number FAIL_AT it kills the process, or
// with FAIL_AS_FULL makes that call and all later ones that take space fail as on a full disk.
// At number PAUSE_AT it stops the process until a SIGCONT.

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

// RTLD_NEXT, without the _GNU_SOURCE that would declare the functions below with other types.
#define NEXT_LIBRARY ((void*)-1L)

static atomic_int calls;

static int number_in(const char* variable) {
  const char* text = getenv(variable);
  return text ? atoi(text) : INT_MAX;
}

static int fails(int takes_space) {
  const int call = ++calls;
  if (call == number_in("PAUSE_AT")) {
    raise(SIGSTOP);
  }
  if (call < number_in("FAIL_AT")) {
    return 0;
  }
  if (!getenv("FAIL_AS_FULL")) {
    raise(SIGKILL);
  }
  return takes_space;
}

// Every argument of these is a word, so five words pass any of them on.
#define INTERCEPT(name, takes_space)                                                            \
  long name(long a, long b, long c, long d, long e) {                                           \
    if (fails(takes_space)) {                                                                   \
      errno = ENOSPC;                                                                           \
      return -1;                                                                                \
    }                                                                                           \
    return ((long (*)(long, long, long, long, long))dlsym(NEXT_LIBRARY, #name))(a, b, c, d, e); \
  }

INTERCEPT(mkdir, 1)
INTERCEPT(pwrite, 1)
INTERCEPT(fdatasync, 1)
INTERCEPT(linkat, 1)
INTERCEPT(ftruncate, 0)
INTERCEPT(utimensat, 0)
INTERCEPT(fsync, 0)
INTERCEPT(rename, 0)
INTERCEPT(unlink, 0)
INTERCEPT(rmdir, 0)
