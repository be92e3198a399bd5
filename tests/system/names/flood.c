// SPDX-License-Identifier: GPL-2.0-or-later
// flood HOW FOLDER: makes records of one kind as fast as it can, with turns in the function `own` between
// them, until standard input is closed. It prints a line once it has begun. Its files go in FOLDER.
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kPage = 4096, kCode = PROT_READ | PROT_EXEC };
static int file;
static char* pages;

__attribute__((noinline)) void own(void) {
  for (volatile int turn = 0; turn < 200000; turn = turn + 1) {
  }
}

static int new_file(long number) {
  char name[32];
  snprintf(name, sizeof name, "%d-%ld", getpid(), number);
  const int made = open(name, O_RDWR | O_CREAT, 0600);
  if (made < 0) exit(1);
  unlink(name);
  return made;
}

static void* map(int from) {
  return mmap(NULL, kPage, kCode, MAP_PRIVATE | (from < 0 ? MAP_ANONYMOUS : 0), from, 0);
}

static void* nothing(void* unused) {
  return unused;
}

static void once(const char* how, long number) {
  if (strcmp(how, "mappings") == 0 || strcmp(how, "live") == 0) munmap(map(file), kPage);
  if (strcmp(how, "anonymous") == 0) munmap(map(-1), kPage);
  if (strcmp(how, "mprotect") == 0)
    mprotect(pages + number / 2 % 64 * 2 * kPage, kPage, number % 2 ? kCode : 0);
  if (strcmp(how, "renames") == 0) prctl(PR_SET_NAME, number % 2 ? "flood" : "flood2");
  if (strcmp(how, "files") == 0) {
    const int made = new_file(number);
    munmap(map(made), kPage);
    close(made);
  }
  pthread_t thread;
  if (strcmp(how, "threads") == 0 && pthread_create(&thread, NULL, nothing, NULL) == 0)
    pthread_join(thread, NULL);
  if (strcmp(how, "forks") != 0 && strcmp(how, "execs") != 0 && strcmp(how, "spread") != 0) return;
  if (fork() == 0) {
    if (strcmp(how, "execs") == 0) execl("/proc/self/exe", "flood", NULL);
    for (int i = 0; strcmp(how, "spread") == 0 && i < 50; ++i) map(file);
    _exit(0);
  }
  wait(NULL);
}

int main(int argc, char** argv) {
  if (argc != 3) return 0;
  if (chdir(argv[2]) != 0) return 1;
  file = new_file(-1);
  pages = mmap(NULL, 128 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; strcmp(argv[1], "live") == 0 && i < 65000; ++i) map(file);
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  for (long number = 0; poll(&input, 1, 0) == 0; own()) {
    if (number == 0 && write(STDOUT_FILENO, "\n", 1) != 1) return 1;
    for (int i = 0; i < 500; ++i) once(argv[1], number++);
  }
  return 0;
}
