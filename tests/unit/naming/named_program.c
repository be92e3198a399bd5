// SPDX-License-Identifier: GPL-2.0-or-later
volatile int sink;

static inline __attribute__((always_inline)) void store(int value) {
  sink = value;
  sink = value * 3;
}

__attribute__((noinline)) void first(int value) {
  store(value);
  sink = 7;
}

__attribute__((noinline)) void second(void) {
  for (int i = 0; i < sink; i++) first(i);
}

int main(void) {
  second();
  return 0;
}
