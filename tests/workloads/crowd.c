// SPDX-License-Identifier: GPL-2.0-or-later
// crowd forked|execed N: starts N children, each a copy of this process or a program of its own, and prints
// "ready". They then run in turn, for about a millisecond each, until standard input is closed.
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long cpu_microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noinline)) static void take_turn(void) {
  for (const long end = cpu_microseconds() + 1000; cpu_microseconds() < end;) {
    for (volatile int step = 0; step < 50000; step = step + 1) {
    }
  }
}

// Standard input brings a byte for each turn, and wakes the child that has waited longest.
static int be_child(void) {
  for (char byte = 0; write(STDOUT_FILENO, &byte, 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1;) take_turn();
  return 0;
}

int main(int argc, char** argv) {
  if (argc == 1) return be_child();
  int turns[2];
  int answers[2];
  if (argc != 3 || pipe(turns) != 0 || pipe(answers) != 0) return 2;
  char byte = 0;
  for (long left = strtol(argv[2], NULL, 10); left > 0; --left) {
    const pid_t child = fork();
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(turns[0], STDIN_FILENO);
      dup2(answers[1], STDOUT_FILENO);
      close(turns[1]);
      if (strcmp(argv[1], "execed") == 0) execl(argv[0], argv[0], NULL);
      return be_child();
    }
    if (child < 0 || read(answers[0], &byte, 1) != 1) return 1;
  }
  puts("ready");
  fflush(stdout);
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  while (poll(&input, 1, 0) == 0 && write(turns[1], &byte, 1) == 1 && read(answers[0], &byte, 1) == 1) {
  }
  close(turns[1]);
  while (wait(NULL) > 0) {
  }
  return 0;
}
