// SPDX-License-Identifier: GPL-2.0-or-later
// A library to preload. It makes the files below $FAKE_FOLDER act as those of another filesystem do:
// $FAKE_TYPE is what statfs() calls it, and while the file $FAKE_ERRNO_FILE holds a number, every write fails
// with that errno.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static int is_fake(const char* path) {
  const char* folder = getenv("FAKE_FOLDER");
  return strncmp(path, folder, strlen(folder)) == 0;
}

static int fails(int fd) {
  const char* errno_file = getenv("FAKE_ERRNO_FILE");
  char link[32];
  char path[PATH_MAX] = "";
  char number[8] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  if (errno_file == NULL || readlink(link, path, sizeof path - 1) < 0 || !is_fake(path)) return 0;
  const int file = open(errno_file, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const ssize_t got = read(file, number, sizeof number - 1);
  close(file);
  errno = (int)strtol(number, NULL, 10);
  return got > 0;
}

int statfs(const char* path, struct statfs* status) {
  const int result = (int)syscall(SYS_statfs, path, status);
  const char* type = getenv("FAKE_TYPE");
  if (result == 0 && type != NULL && is_fake(path)) status->f_type = strtol(type, NULL, 0);
  return result;
}

ssize_t write(int fd, const void* bytes, size_t size) {
  return fails(fd) ? -1 : syscall(SYS_write, fd, bytes, size);
}

ssize_t pwrite64(int fd, const void* bytes, size_t size, off64_t offset) {
  return fails(fd) ? -1 : syscall(SYS_pwrite64, fd, bytes, size, offset);
}
