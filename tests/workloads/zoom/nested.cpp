// SPDX-License-Identifier: GPL-2.0-or-later
// nested MILLIONS: spends its time in work::spin(), in a function that is inlined two deep.
// The tests of source lines compile it in several ways.
#include <cstdio>
#include <cstdlib>

namespace work {

[[gnu::always_inline]] inline unsigned long stir(unsigned long value) {
  value *= value | 3;
  asm volatile("" : "+r"(value));
  return value;
}

[[gnu::always_inline]] inline unsigned long stir_twice(unsigned long value) {
  const unsigned long once = stir(value);
  return stir(once ^ 5);
}

[[gnu::noinline]] unsigned long spin(long turns) {
  unsigned long value = 1;
  for (long turn = 0; turn < turns; ++turn) value = stir_twice(value);
  std::puts("done");
  return value;
}

}  // namespace work

int main(int argc, char** argv) {
  return argc > 1 && work::spin(std::strtol(argv[1], nullptr, 10) * 1000000) != 0 ? 0 : 2;
}
