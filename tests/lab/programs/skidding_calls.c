// SPDX-License-Identifier: GPL-2.0-or-later
// skidding_calls ROUNDS: calls whose stacks are known, and change within the skid of an interrupt. Each has a
// frame of another size, so that the registers of one do not unwind the code of another.
//
//   main -> left  -> walk     loads that all miss, for about 50,000 cycles
//                 -> brief    about 900 cycles, so a late interrupt finds its caller elsewhere
//                 -> lasting  about 40,000 cycles
//        -> right -> walk     loads that all hit
//                 -> opening -> closing   the first is brief too, and the second lasts
//                 -> asking   system calls
#include <stdlib.h>
#include <sys/syscall.h>

enum { kLine = 64, kLines = 2048 };

char large_array[kLines * kLine] __attribute__((aligned(kLine)));
char small_array[kLine] __attribute__((aligned(kLine)));

#define FUNCTION __attribute__((noipa)) void
// Gives a function a frame, and at its end keeps it from a tail call.
#define USE_FRAME(frame) __asm__ volatile("" : : "r"(frame) : "memory")

static inline __attribute__((always_inline)) void spin(long turns) {
  __asm__ volatile("1: mov small_array(%%rip), %%al; dec %0; jnz 1b" : "+r"(turns) : : "rax");
}

FUNCTION walk(const volatile char* array, long mask, long turns) {
  char frame[200];
  USE_FRAME(frame);
  for (long turn = 0; turn < turns; ++turn) (void)array[turn * kLine & mask];
}

#define SPINNER(name, bytes, turns, then) \
  FUNCTION name(void) {                   \
    char frame[bytes];                    \
    spin(turns);                          \
    then;                                 \
    USE_FRAME(frame);                     \
  }

SPINNER(brief, 300, 300, )
SPINNER(lasting, 400, 13000, )
SPINNER(closing, 500, 5000, )
SPINNER(opening, 600, 300, closing())

FUNCTION asking(void) {
  for (int call = 0; call < 10; ++call) {
    long number = SYS_getppid;
    spin(100);
    __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11");
  }
}

SPINNER(left, 700, 1, walk(large_array, sizeof large_array - 1, kLines); brief(); lasting())
SPINNER(right, 800, 1, walk(small_array, sizeof small_array - 1, kLines); opening(); asking())

int main(int argc, char** argv) {
  for (long rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; --rounds) {
    left();
    right();
  }
  return 0;
}
