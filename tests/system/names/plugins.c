// SPDX-License-Identifier: GPL-2.0-or-later
// Obeys lines of standard input, and answers each with an address. "LIBRARY FUNCTION MS" unloads the last
// library if that is another, loads this one, and calls the function from `host`.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) void host(void (*function)(int), int ms) {
  function(ms);
  printf("%p\n", (void*)function);
}

int main(void) {
  char loaded[256] = "";
  char path[256];
  char name[256];
  void* library = NULL;
  for (char ms[16]; scanf("%255s %255s %15s", path, name, ms) == 3; fflush(stdout)) {
    if (strcmp(path, loaded) != 0) {
      if (library != NULL) dlclose(library);
      library = dlopen(strcpy(loaded, path), RTLD_NOW);
    }
    if (library == NULL) return 1;
    host((void (*)(int))dlsym(library, name), (int)strtol(ms, NULL, 10));
  }
  return 0;
}
