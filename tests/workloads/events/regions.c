// SPDX-License-Identifier: GPL-2.0-or-later
// regions COUNT PAGES TURNS: COUNT times, between the markers "begin" and "end", takes PAGES page
// faults and runs 2 * TURNS instructions. It does as much again just before and just after.
#include <pmcsample/marker.h>
#include <sys/mman.h>

static void work(long pages, long turns) {
  const long page_size = sysconf(_SC_PAGESIZE);
  const size_t size = (size_t)(pages * page_size);
  volatile char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)memory, size, MADV_NOHUGEPAGE);
  for (long page = 0; page < pages; ++page) memory[page * page_size] = 1;
  munmap((void*)memory, size);
  do {
    __asm__ volatile("");
  } while (--turns != 0);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const long pages = strtol(argv[2], NULL, 10);
  const long turns = strtol(argv[3], NULL, 10);
  for (long left = strtol(argv[1], NULL, 10); left > 0; --left) {
    work(pages, turns);
    pmcsample_mark("begin");
    work(pages, turns);
    pmcsample_mark("end");
    work(pages, turns);
  }
  return 0;
}
