// For LD_PRELOAD. Each variable makes one system call behave as on a network or a failing disk.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fail(int cause) {
  errno = cause;
  return -1;
}

static int is_named(int file, const char* part) {
  char link[64];
  char path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return part != NULL && readlink(link, path, sizeof path - 1) > 0 && strstr(path, part) != NULL;
}

// LOCKS=smb says EACCES for a lock that is held, and LOCKS=none has no locks.
int flock(int file, int operation) {
  const char* locks = getenv("LOCKS") != NULL ? getenv("LOCKS") : "";
  if (strcmp(locks, "none") == 0) {
    return fail(ENOLCK);
  }
  const int result = syscall(SYS_flock, file, operation);
  return result != 0 && errno == EWOULDBLOCK && strcmp(locks, "smb") == 0 ? fail(EACCES) : result;
}

ssize_t pread(int file, void* bytes, size_t count, off_t offset) {
  return is_named(file, getenv("UNREADABLE")) ? fail(EIO)
                                              : syscall(SYS_pread64, file, bytes, count, offset);
}

int rename(const char* from, const char* to) {
  const char* part = getenv("UNRENAMABLE");
  return part != NULL && strstr(from, part) != NULL ? fail(EIO)
                                                    : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

// With CLONES, a clone is a copy, and that file lists the size of each later write of rows.
int ioctl(int file, unsigned long request, long argument) {
  if (request != FICLONE || getenv("CLONES") == NULL) {
    return syscall(SYS_ioctl, file, request, argument);
  }
  off64_t from = 0;
  off64_t to = 0;
  while (copy_file_range(argument, &from, file, &to, 1 << 20, 0) > 0) {
  }
  return 0;
}

ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  if (getenv("CLONES") != NULL && is_named(file, ".rows")) {
    FILE* log = fopen(getenv("CLONES"), "a");
    fprintf(log, "%zu\n", count);
    fclose(log);
  }
  return syscall(SYS_pwrite64, file, bytes, count, offset);
}
