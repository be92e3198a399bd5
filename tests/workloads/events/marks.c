// SPDX-License-Identifier: GPL-2.0-or-later
// marks [N]: sends a marker of each kind, then one from each of four threads and one from a child
// process. Given N, it sends that many as fast as it can instead.
#include <pmcsample/marker.h>
#include <pthread.h>
#include <sys/wait.h>

enum { kThreads = 4 };

static void* mark_from_thread(void* number) {
  pmcsample_mark_int("thread", *(int*)number);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc > 1) {
    const long count = strtol(argv[1], NULL, 10);
    for (long item = 0; item < count; ++item) pmcsample_mark_int("item", item);
    return 0;
  }
  pmcsample_mark("plain");
  pmcsample_mark_int("number", INT64_MIN);
  pmcsample_mark_string("text", "two\nlines \"\x1b[2J");

  pthread_t threads[kThreads];
  int numbers[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    numbers[i] = i;
    pthread_create(&threads[i], NULL, mark_from_thread, &numbers[i]);
  }
  if (fork() == 0) {
    pmcsample_mark("child");
    _exit(0);
  }
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  return wait(NULL) < 0;
}
