// SPDX-License-Identifier: GPL-2.0-or-later
// crowd THREADS MS: starts that many threads, which sleep, and then makes the file `ready`. At SIGUSR1 one
// more thread and then a child each spend MS milliseconds of CPU time, in in_thread() and in_child().
// Then it makes the file `done`.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../system/names/spin.h"

enum { kMostThreads = 4000, kStackBytes = 64 * 1024 };

static int ms;
static sigset_t go;

static void* doze(void* unused) {
  pause();
  return unused;
}

__attribute__((noipa)) void* in_thread(void* unused) {
  int signal = 0;
  sigwait(&go, &signal);
  SPIN_FOR(ms) {}
  return unused;
}

__attribute__((noipa)) void in_child(void) {
  SPIN_FOR(ms) {}
}

int main(int argc, char** argv) {
  const long threads = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
  if (threads < 1 || threads > kMostThreads) return 2;
  ms = (int)strtol(argv[2], NULL, 10);
  sigemptyset(&go);
  sigaddset(&go, SIGUSR1);
  sigprocmask(SIG_BLOCK, &go, NULL);

  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, kStackBytes);
  pthread_t last;
  for (long i = 0; i <= threads; ++i) {
    if (pthread_create(&last, &small, i < threads ? doze : in_thread, NULL) != 0) return 1;
  }
  close(creat("ready", 0644));
  pthread_join(last, NULL);
  if (fork() == 0) {
    in_child();
    _exit(0);
  }
  wait(NULL);
  close(creat("done", 0644));
  pause();
  return 0;
}
