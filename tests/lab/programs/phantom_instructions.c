// SPDX-License-Identifier: GPL-2.0-or-later
// A library to preload: each millisecond, the counters gain 1% of instructions that never ran.
#include <signal.h>
#include <sys/time.h>

#include "lab_calls.h"

static void miscount(int signal_number) {
  (void)signal_number;
  lab_call(LAB_SKIP, 10000, 0);
}

__attribute__((constructor)) static void start(void) {
  const struct timeval millisecond = {.tv_usec = 1000};
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = miscount, .sa_flags = SA_RESTART}, 0);
  setitimer(ITIMER_REAL, &(struct itimerval){millisecond, millisecond}, 0);
}
