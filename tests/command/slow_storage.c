// For LD_PRELOAD. Adds 5 ms to each open and read of a file whose path has SLOW in it. A read of
// one with STALLED in it never ends. The file STORAGE_LOG gets a line for each wait: its kind, and
// how many were waiting.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int waiting;

static int has(const char* path, const char* variable) {
  const char* part = getenv(variable);
  return part != NULL && strstr(path, part) != NULL;
}

static void delay(const char* kind) {
  const int count = ++waiting;
  if (getenv("STORAGE_LOG") != NULL) {
    FILE* log = fopen(getenv("STORAGE_LOG"), "a");
    fprintf(log, "%s %d\n", kind, count);
    fclose(log);
  }
  usleep(5000);
  --waiting;
}

int slow_open(const char* path, int flags, int mode) __asm__("open");
int slow_open(const char* path, int flags, int mode) {
  if (has(path, "SLOW")) {
    delay("open");
  }
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

ssize_t pread(int file, void* bytes, size_t count, off_t offset) {
  char link[64];
  char path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) > 0 && has(path, "SLOW")) {
    delay("read");
  }
  if (has(path, "STALLED")) {
    delay("stall");
    while (1) {
      pause();
    }
  }
  return syscall(SYS_pread64, file, bytes, count, offset);
}
