// SPDX-License-Identifier: GPL-2.0-or-later
// spin MS [HOW]: spends MS milliseconds in the function HOT. HOW is `fork` (in a child), `delete`
// (its file first), `doze` (idle for long, then deleted) or a program to exec afterwards.
// `flood PROGRAM` waits for input, makes more records than a ring holds, and execs at once.
#include "spin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef HOT
#define HOT a
#endif
#ifdef SECTION
__attribute__((section(".far")))
#endif
__attribute__((noinline)) void
HOT(int ms) {
  SPIN_FOR(ms) {}
}

int main(int argc, char** argv) {
  const char* how = argc > 2 ? argv[2] : "";
  if (strcmp(how, "fork") == 0 && fork() != 0) return wait(NULL) < 0;
  char input = 0;
  if (strcmp(how, "flood") == 0 && read(STDIN_FILENO, &input, 1) >= 0) {
    for (int i = 0; i < 300000; ++i) prctl(PR_SET_NAME, "flood");
    execl(argv[3], argv[3], argv[1], NULL);
  }
  if (strcmp(how, "doze") == 0) sleep(4);
  if (strcmp(how, "delete") == 0 || strcmp(how, "doze") == 0) unlink(argv[0]);
  HOT((int)strtol(argv[1], NULL, 10));
  if (how[0] == '/') execl(how, how, argv[1], NULL);
  return 0;
}
