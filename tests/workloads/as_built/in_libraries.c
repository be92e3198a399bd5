// SPDX-License-Identifier: GPL-2.0-or-later
// Work in a library's assembly, or with neither macro, in the C library.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(GMP)
#include <gmp.h>

void work(void) {
  mpz_t power;
  mpz_init(power);
  mpz_ui_pow_ui(power, 3, 12000);
  mpz_sqrt(power, power);
  mpz_clear(power);
}
#elif defined(OPENSSL)
#include <openssl/sha.h>

void work(void) {
  static unsigned char data[1 << 18];
  SHA512(data, sizeof data, data);
  SHA256(data, sizeof data, data);
  SHA1(data, sizeof data, data);
  data[0] += 1;
}
#else
static int compare(const void* a, const void* b) {
  return strcmp(a, b);
}

void work(void) {
  static char numbers[300][32];
  for (int i = 0; i < 300; ++i) snprintf(numbers[i], sizeof numbers[i], "%d %x", 1000000 / (i + 1), i);
  qsort(numbers, 300, sizeof numbers[0], compare);
  numbers[0][0] = 0;
}
#endif
