// SPDX-License-Identifier: GPL-2.0-or-later
// bpf_spin NAME MS [stop]: loads a BPF program of that name, runs it for MS milliseconds and
// unloads it. With `stop`, it waits for SIGCONT before running it.
#include <linux/bpf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const struct bpf_insn count_to_1000[] = {
      {.code = BPF_ALU64 | BPF_MOV | BPF_K},
      {.code = BPF_ALU64 | BPF_ADD, .imm = 1},
      {.code = BPF_JMP | BPF_JLT | BPF_K, .off = -2, .imm = 1000},
      {.code = BPF_JMP | BPF_EXIT},
  };
  static union bpf_attr load;
  load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
  load.insns = (unsigned long)count_to_1000;
  load.insn_cnt = sizeof count_to_1000 / sizeof count_to_1000[0];
  load.license = (unsigned long)"GPL";
  strncpy(load.prog_name, argv[1], sizeof load.prog_name - 1);

  static char packet[64];
  static union bpf_attr run;
  run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
  run.test.data_in = (unsigned long)packet;
  run.test.data_size_in = sizeof packet;
  run.test.repeat = 1000;
  if (argc > 3) raise(SIGSTOP);
  while (clock() < strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000)) {
    if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) != 0) return 1;
  }
  return 0;
}
