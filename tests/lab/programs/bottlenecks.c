// SPDX-License-Identifier: GPL-2.0-or-later
// bottlenecks MILLIONS FUNCTION[:WEIGHT]...: functions that are each bound by one thing, by the rules in
// docs/internals/lab.md. Each one named runs for MILLIONS times WEIGHT million cycles. They take turns, in
// rounds of WEIGHT million cycles.
//
//   Function       Instructions a turn  Other cycles a turn     Share of the slots
//   arithmetic     5                    none                    all retiring
//   pointer_chase  3                    20 for a load           20/23 memory
//   random_branch  5.5                  5 for half a miss       10/21 bad speculation
//   large_code     8192                 12 for each of 1024     3/5 front end
//   division       5                    16 for the divider      16/21 core
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kLine = 64, kLines = 2048, kStride = 1237, kRoundCycles = 1000000 };

static struct Node { struct Node* next; } __attribute__((aligned(kLine))) nodes[kLines];

__attribute__((noipa)) void arithmetic(long turns) {
  uint64_t value = 1;
  do {
    __asm__ volatile("imul %0, %0; add $3, %0; rol $5, %0" : "+r"(value));
  } while (--turns);
}

__attribute__((noipa)) void pointer_chase(long turns) {
  static struct Node* reached = nodes;
  struct Node* node = reached;
  do {
    node = node->next;  // This load always misses.
  } while (--turns);
  reached = node;
}

__attribute__((noipa)) void random_branch(long turns) {
  static uint64_t seed;
  uint64_t state = seed;
  do {
    __asm__ volatile("imul %1, %0; add $1, %0; js 1f; nop; 1:" : "+r"(state) : "r"(6364136223846793005U));
  } while (--turns);
  seed = state;
}

// 64 KiB of instructions, eight to a line. The loop's own two take the place of the last two.
__attribute__((noipa, aligned(kLine))) void large_code(long turns) {
  __asm__ volatile("1: .rept 8190; lea 0x1000(%%rax,%%rax), %%rax; .endr; dec %0; jnz 1b"
                   : "+r"(turns)
                   :
                   : "rax");
}

__attribute__((noipa)) void division(long turns) {
  do {
    __asm__ volatile("mov %0, %%rax; xor %%edx, %%edx; div %0" : : "r"(turns) : "rax", "rdx");
  } while (--turns);
}

static const struct Function {
  const char* name;
  void (*run)(long turns);
  double cycles_a_turn;
} kFunctions[] = {
    {"arithmetic", arithmetic, 5},
    {"pointer_chase", pointer_chase, 23},
    {"random_branch", random_branch, 10.5},
    {"large_code", large_code, 20480},
    {"division", division, 21},
};

static void run_round(const char* argument) {
  const size_t length = strcspn(argument, ":");
  const double weight = argument[length] ? strtod(argument + length + 1, NULL) : 1;
  for (size_t i = 0; i < sizeof kFunctions / sizeof *kFunctions; ++i) {
    const struct Function* function = &kFunctions[i];
    if (strlen(function->name) == length && strncmp(function->name, argument, length) == 0) {
      const long turns = (long)(weight * kRoundCycles / function->cycles_a_turn + 0.5);
      if (turns > 0) function->run(turns);
      return;
    }
  }
  fprintf(stderr, "bottlenecks: there is no function %s\n", argument);
  exit(2);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  // The stride is odd, so the ring passes through every node.
  for (int i = 0; i < kLines; ++i) nodes[i].next = &nodes[(i + kStride) % kLines];
  for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; --rounds) {
    for (int i = 2; i < argc; ++i) run_round(argv[i]);
  }
  return 0;
}
