/* SPDX-License-Identifier: MIT */
/*
 * Markers: tell pmcsample where a program is. For C99 and C++ on Linux, with nothing to link.
 *
 *     pmcsample_mark("warm");
 *     pmcsample_mark_int("batch", 42);
 *     pmcsample_mark_string("query", "top sellers");
 *
 * A marker is one datagram to the pmcd of /var/lib/pmcd, or of the folder in $PMCSAMPLE_DIR, which
 * `pmcctl record` and `pmcctl stat` set for their commands. The kernel adds the time and the sender.
 *
 * The calls never block, raise no signal, keep errno and hold nothing open, so they are safe in any
 * thread and across fork(). If nobody listens, the marker is lost. The one exception to "never
 * block": under `pmcctl stat --between A B`, markers A and B wait while the counters are read.
 *
 * Copyright (c) the pmcsample contributors
 *
 * Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
 * associated documentation files (the "Software"), to deal in the Software without restriction,
 * including without limitation the rights to use, copy, modify, merge, publish, distribute,
 * sublicense, and/or sell copies of the Software, and to permit persons to whom the Software is
 * furnished to do so, subject to the following conditions:
 *
 * The above copyright notice and this permission notice shall be included in all copies or
 * substantial portions of the Software.
 *
 * THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT
 * NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND
 * NONINFRINGEMENT. IN NO EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM,
 * DAMAGES OR OTHER LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT
 * OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE SOFTWARE.
 */
#ifndef PMCSAMPLE_MARKER_H
#define PMCSAMPLE_MARKER_H

/* NOLINTBEGIN: this is C, whatever includes it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* In bytes. A marker with a longer name is counted as dropped; a longer string is cut. */
#define PMCSAMPLE_MARKER_NAME_MAX 64
#define PMCSAMPLE_MARKER_STRING_MAX 256

static inline void pmcsample_mark(const char* name);
static inline void pmcsample_mark_int(const char* name, int64_t value);
static inline void pmcsample_mark_string(const char* name, const char* value);

/* ---- The protocol. Programs need nothing below this line. ---- */

#define PMCSAMPLE_MARKER_DEFAULT_DIR "/var/lib/pmcd"
#define PMCSAMPLE_MARKER_FOLDER "markers"
#define PMCSAMPLE_MARKER_SOCKET "markers.sock"
#define PMCSAMPLE_MARKER_MAGIC 0x4d50
#define PMCSAMPLE_MARKER_STEP_MS 5
#define PMCSAMPLE_MARKER_STEPS 1000

enum { PMCSAMPLE_VALUE_NONE = 0, PMCSAMPLE_VALUE_INT = 1, PMCSAMPLE_VALUE_STRING = 2 };

/* The sender waits for one byte in reply: 0 if the marker was taken, 1 if it was dropped. */
#define PMCSAMPLE_MARKER_WAITS 1
/* With that flag: the sender, which is `pmcctl mark`, also wants to hear when the marker is stored. */
#define PMCSAMPLE_MARKER_WANTS_RECEIPT 2

/* In the machine's byte order. The name follows, then the string; neither ends in a zero. */
struct pmcsample_marker_header {
  uint16_t magic;
  uint8_t kind;  /* PMCSAMPLE_VALUE_* */
  uint8_t flags; /* Unknown ones are ignored. */
  uint16_t name_size;
  uint16_t lost; /* Earlier markers of this sender that found the queue full. */
  int64_t integer;
};

/* Strict C modes hide the usual names. */
#ifdef O_PATH
#define PMCSAMPLE_MARKER_OPEN_FLAGS (O_PATH | O_CLOEXEC)
#else
#define PMCSAMPLE_MARKER_OPEN_FLAGS (__O_PATH | __O_CLOEXEC)
#endif

/* Copies at most `most` bytes, and returns how many. */
static inline size_t pmcsample_marker_copy(char* to, const char* from, size_t most) {
  size_t size = 0;
  for (; from && size < most && from[size]; ++size) to[size] = from[size];
  return size;
}

/* Returns 0 or an errno value, as pmcsample_marker_send() does. `leaf` starts with a slash. */
static inline int pmcsample_marker_connect(int fd, const char* dir, const char* leaf) {
  const size_t leaf_size = strlen(leaf) + 1;
  struct sockaddr_un address;
  int folder = -1;
  int error = 0;
  memset(&address, 0, sizeof address);
  address.sun_family = AF_UNIX;
  if (strlen(dir) + leaf_size <= sizeof address.sun_path) {
    memcpy(address.sun_path + pmcsample_marker_copy(address.sun_path, dir, strlen(dir)), leaf, leaf_size);
  } else {
    folder = open(dir, PMCSAMPLE_MARKER_OPEN_FLAGS);
    if (folder < 0) return errno;
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", folder, leaf);
  }
  if (connect(fd, (const struct sockaddr*)&address, sizeof address) != 0) error = errno;
  if (folder >= 0) close(folder);
  return error;
}

/* One step of a wait. Counting steps keeps signals from ending it at once or stretching it for ever. */
static inline int pmcsample_marker_pause(int fd, short event, int* steps_left) {
  struct pollfd watched;
  if (errno != EAGAIN || --*steps_left < 0) return 0;
  watched.fd = fd;
  watched.events = event;
  poll(&watched, 1, PMCSAMPLE_MARKER_STEP_MS);
  return 1;
}

/* Waits for room in the queue for at most `steps_left` steps. */
static inline int pmcsample_marker_send(int fd, const char* dir, struct pmcsample_marker_header header,
                                        const char* name, const char* string, int steps_left) {
  char datagram[sizeof header + PMCSAMPLE_MARKER_NAME_MAX + 1 + PMCSAMPLE_MARKER_STRING_MAX];
  size_t size = sizeof header;
  int error = pmcsample_marker_connect(fd, dir, "/" PMCSAMPLE_MARKER_SOCKET);
  /* A container may have only the socket's own folder, at the path that it has on the host. */
  if (error == ENOENT) {
    error = pmcsample_marker_connect(fd, dir, "/" PMCSAMPLE_MARKER_FOLDER "/" PMCSAMPLE_MARKER_SOCKET);
  }
  if (error) return error;
  if (header.flags & PMCSAMPLE_MARKER_WAITS) {
    struct sockaddr_un any_name;
    memset(&any_name, 0, sizeof any_name);
    any_name.sun_family = AF_UNIX;
    if (bind(fd, (const struct sockaddr*)&any_name, sizeof any_name.sun_family) != 0) return errno;
  }
  header.magic = PMCSAMPLE_MARKER_MAGIC;
  header.name_size = (uint16_t)pmcsample_marker_copy(datagram + size, name, PMCSAMPLE_MARKER_NAME_MAX + 1);
  size += header.name_size;
  size += pmcsample_marker_copy(datagram + size, string, PMCSAMPLE_MARKER_STRING_MAX);
  memcpy(datagram, &header, sizeof header);
  while (send(fd, datagram, size, MSG_NOSIGNAL) < 0) {
    if (!pmcsample_marker_pause(fd, POLLOUT, &steps_left)) return errno;
  }
  return 0;
}

static inline int pmcsample_marker_exchange(const char* dir, struct pmcsample_marker_header header,
                                            const char* name, const char* string, int steps_left) {
  char answer;
  int error;
  const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0) return errno;
  error = pmcsample_marker_send(fd, dir, header, name, string, steps_left);
  while (!error && (header.flags & PMCSAMPLE_MARKER_WAITS) && recv(fd, &answer, 1, 0) < 0 &&
         pmcsample_marker_pause(fd, POLLIN, &steps_left)) {
  }
  close(fd);
  return error;
}

static inline int pmcsample_marker_is(const char* name, const char* variable) {
  const char* value = getenv(variable);
  return name && value && strcmp(name, value) == 0;
}

static inline void pmcsample_marker_emit(const char* name, uint8_t kind, int64_t integer,
                                         const char* string) {
  static unsigned lost;
  const int saved_errno = errno;
  /* A set-user-ID program does not let its caller redirect or delay it. */
  const char* dir = getauxval(AT_SECURE) ? NULL : getenv("PMCSAMPLE_DIR");
  const unsigned earlier = __atomic_exchange_n(&lost, 0, __ATOMIC_RELAXED);
  int steps = 0;
  int full;
  struct pmcsample_marker_header header;
  memset(&header, 0, sizeof header);
  header.kind = kind;
  header.integer = integer;
  header.lost = (uint16_t)(earlier < 0xffff ? earlier : 0xffff);
  if (dir && (pmcsample_marker_is(name, "PMCSAMPLE_REGION_BEGIN") ||
              pmcsample_marker_is(name, "PMCSAMPLE_REGION_END"))) {
    header.flags = PMCSAMPLE_MARKER_WAITS;
    steps = PMCSAMPLE_MARKER_STEPS;
  }
  if (!dir || !*dir) dir = PMCSAMPLE_MARKER_DEFAULT_DIR;
  full = pmcsample_marker_exchange(dir, header, name, string, steps) == EAGAIN;
  __atomic_fetch_add(&lost, full ? earlier + 1 : earlier - header.lost, __ATOMIC_RELAXED);
  errno = saved_errno;
}

static inline void pmcsample_mark(const char* name) {
  pmcsample_marker_emit(name, PMCSAMPLE_VALUE_NONE, 0, NULL);
}

static inline void pmcsample_mark_int(const char* name, int64_t value) {
  pmcsample_marker_emit(name, PMCSAMPLE_VALUE_INT, value, NULL);
}

static inline void pmcsample_mark_string(const char* name, const char* value) {
  pmcsample_marker_emit(name, PMCSAMPLE_VALUE_STRING, 0, value);
}
/* NOLINTEND */

#endif /* PMCSAMPLE_MARKER_H */
