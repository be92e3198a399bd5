// SPDX-License-Identifier: GPL-2.0-or-later
// late_library LIBRARY COMMAND MS: loads LIBRARY, runs COMMAND in a shell, and only then calls the
// library's a(MS).
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  void* library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (library == NULL || system(argv[2]) != 0) return 2;  // NOLINT(cert-env33-c)
  ((void (*)(int))dlsym(library, "a"))((int)strtol(argv[3], NULL, 10));
  return 0;
}
