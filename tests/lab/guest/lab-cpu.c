// SPDX-License-Identifier: GPL-2.0-or-later
// Reaches one CPU from a test: its model-specific registers, or its NMI line.
#include "lab_calls.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void raise_nmi(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0) {
    err(1, "CPU %d", cpu);
  }
  lab_call(LAB_FOREIGN_NMI, 0, 0);
}

static int open_registers(int cpu) {
  char path[32];
  snprintf(path, sizeof path, "/dev/cpu/%d/msr", cpu);
  int registers = open(path, O_RDWR | O_CLOEXEC);
  if (registers < 0) {
    err(1, "%s (load the msr module)", path);
  }
  return registers;
}

int main(int argc, char** argv) {
  const char* action = argc > 2 ? argv[2] : "";
  int cpu = argc > 1 ? (int)strtol(argv[1], NULL, 0) : 0;
  off_t address = argc > 3 ? strtol(argv[3], NULL, 0) : 0;
  uint64_t value = argc > 4 ? strtoull(argv[4], NULL, 0) : 0;
  if (argc == 3 && strcmp(action, "nmi") == 0) {
    raise_nmi(cpu);
  } else if (argc == 4 && strcmp(action, "rdmsr") == 0) {
    if (pread(open_registers(cpu), &value, sizeof value, address) < 0) {
      err(1, "rdmsr %s", argv[3]);
    }
    printf("0x%" PRIx64 "\n", value);
  } else if (argc == 5 && strcmp(action, "wrmsr") == 0) {
    if (pwrite(open_registers(cpu), &value, sizeof value, address) < 0) {
      err(1, "wrmsr %s", argv[3]);
    }
  } else {
    errx(2, "usage: lab-cpu CPU nmi | rdmsr ADDRESS | wrmsr ADDRESS VALUE");
  }
  return 0;
}
