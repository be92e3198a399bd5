// SPDX-License-Identifier: GPL-2.0-or-later
#include "command.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT, ERRORS, LOG, CHILDREN, WATCHED };

static const enum Kind kinds[] = {STANDARD_OUTPUT, STANDARD_ERROR, KERNEL_LOG};

_Noreturn static void execute(char* words, size_t size, uid_t user) {
  char** arguments = calloc(size + 1, sizeof *arguments);
  for (size_t at = 0, count = 0; at < size; at += strlen(words + at) + 1) {
    arguments[count++] = words + at;
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  setsid();
  if (setgroups(0, NULL) != 0 || setgid(user) != 0 || setuid(user) != 0) {
    err(126, "cannot become user %u", user);
  }
  const char* home = user ? "/home/user" : "/root";
  setenv("HOME", home, 1);
  if (chdir(home) == 0 && arguments[0]) {
    execvp(arguments[0], arguments);
  }
  err(errno == ENOENT ? 127 : 126, "%s", words);
}

static pid_t start(const struct Message* request, struct pollfd* watched) {
  int output[2];
  int errors[2];
  // The child needs its own copy, since the message's pages are shared and soon reused.
  struct Header header = request->header;
  char* words = malloc(header.size + 1);
  if (!words || pipe2(output, O_CLOEXEC) != 0 || pipe2(errors, O_CLOEXEC) != 0) {
    err(1, "cannot start a command");
  }
  memcpy(words, request->payload, header.size + 1);
  pid_t child = fork();
  if (child < 0) {
    err(1, "fork");
  }
  if (child == 0) {
    // The owner of a pipe is the one who may reopen it as /dev/stdout.
    if (fchown(output[1], header.value, header.value) != 0 ||
        fchown(errors[1], header.value, header.value) != 0) {
      err(126, "fchown");
    }
    dup2(output[1], STDOUT_FILENO);
    dup2(errors[1], STDERR_FILENO);
    execute(words, header.size, header.value);
  }
  free(words);
  close(output[1]);
  close(errors[1]);
  watched[OUTPUT].fd = output[0];
  watched[ERRORS].fd = errors[0];
  fcntl(output[0], F_SETFL, O_NONBLOCK);
  fcntl(errors[0], F_SETFL, O_NONBLOCK);
  return child;
}

// Reaps every child that has ended, orphans included, and says whether `command` was among them.
static bool reap(int signals, pid_t command, int* status) {
  struct signalfd_siginfo signal;
  while (read(signals, &signal, sizeof signal) > 0) {
  }
  bool ended = false;
  int raw = 0;
  for (pid_t child; (child = waitpid(-1, &raw, WNOHANG)) > 0;) {
    if (child == command) {
      ended = true;
      *status = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
    }
  }
  return ended;
}

// One read empties a pipe. If a background process still holds it, a child discards what follows,
// so that the writer neither blocks nor gets SIGPIPE.
static void finish_pipe(struct Message* message, enum Kind kind, int pipe) {
  message_forward(message, kind, pipe);
  if (message_forward(message, kind, pipe) != 0 && fork() == 0) {
    char discarded[4096];
    fcntl(pipe, F_SETFL, 0);
    while (read(pipe, discarded, sizeof discarded) > 0) {
    }
    _exit(0);
  }
  close(pipe);
}

int command_run(struct Message* message, int kernel_log) {
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  struct pollfd watched[WATCHED] = {
      [OUTPUT] = {.events = POLLIN},
      [ERRORS] = {.events = POLLIN},
      [LOG] = {kernel_log, POLLIN, 0},
      [CHILDREN] = {signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC), POLLIN, 0},
  };
  pid_t command = start(message, watched);
  int status = 0;
  do {
    poll(watched, WATCHED, -1);
    for (int i = OUTPUT; i <= LOG; i++) {
      if (watched[i].revents && message_forward(message, kinds[i], watched[i].fd) == 0) {
        close(watched[i].fd);
        watched[i].fd = -1;
      }
    }
  } while (!watched[CHILDREN].revents || !reap(watched[CHILDREN].fd, command, &status));

  close(watched[CHILDREN].fd);
  for (int i = OUTPUT; i <= ERRORS; i++) {
    if (watched[i].fd >= 0) {
      finish_pipe(message, kinds[i], watched[i].fd);
    }
  }
  return status;
}
