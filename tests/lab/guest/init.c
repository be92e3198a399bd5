// SPDX-License-Identifier: GPL-2.0-or-later
// The guest's first process: it prepares the system and then serves the host's requests.
#include "command.h"
#include "link.h"
#include "protocol.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void prepare_system(void) {
  setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
  pid_t child = fork();
  if (child == 0) {
    execl("/bin/busybox", "sh", "/etc/boot.sh", NULL);
    err(127, "busybox");
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    errx(1, "/etc/boot.sh failed");
  }
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  sigprocmask(SIG_BLOCK, &children, NULL);
}

static int create_with_folders(char* path, mode_t mode) {
  for (char* slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0755);
    *slash = '/';
  }
  unlink(path);  // It may be a running program, or a link to busybox.
  return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

// Returns the value for DONE, or -1 with errno set.
static int serve(struct Message* message, int kernel_log, int* file) {
  struct Header header = message->header;
  switch (header.kind) {
    case CREATE:
      *file = create_with_folders(message->payload, header.value);
      return *file < 0 ? -1 : 0;
    case APPEND:
      errno = ENOSPC;  // The reason for a short write.
      return write(*file, message->payload, header.size) == (ssize_t)header.size ? 0 : -1;
    case SET_CLOCK:
      return clock_settime(CLOCK_REALTIME, &(struct timespec){.tv_sec = (time_t)header.value});
    case RUN:
      return command_run(message, kernel_log);
    default:
      errno = EINVAL;
      return -1;
  }
}

int main(void) {
  prepare_system();
  struct Message* message = message_create();
  int kernel_log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  int file = -1;
  link_open();
  while (true) {
    message_receive(message);
    if (message->header.kind != APPEND && file >= 0) {
      close(file);  // A file that is open for writing cannot be run.
      file = -1;
    }
    int result = serve(message, kernel_log, &file);
    int error = errno;
    // EPIPE says that records were overwritten; the host sees the gap in their numbers.
    while (message_forward(message, KERNEL_LOG, kernel_log) > 0 || errno == EPIPE) {
    }
    message_send(message, result < 0 ? FAILED : DONE, 0, result < 0 ? error : result);
  }
}
