// SPDX-License-Identifier: GPL-2.0-or-later
// swap_plugins MILLIONS LIBRARY...: loads each library in turn, at the same address if the loader
// will, and has it work. It prints each address of work(). Nothing ever calls decoy().
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void decoy(void) {
  __asm__ volatile("nop; nop; nop; nop; nop; nop; nop; nop");
}

int main(int argc, char** argv) {
  for (int i = 2; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_NOW);
    if (library == NULL) return 1;
    void* found = dlsym(library, "work");
    printf("%p\n", found);
    ((long (*)(long, void*))found)(strtol(argv[1], NULL, 10) * 1000000, (char*)decoy + 6);
    dlclose(library);
  }
  return 0;
}
