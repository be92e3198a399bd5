// SPDX-License-Identifier: GPL-2.0-or-later
// Sends a marker of each kind, then one from each of four threads and one from a child process.
#include <pmcsample/marker.h>
#include <pthread.h>
#include <sys/wait.h>

enum { kThreads = 4 };

static void* mark_from_thread(void* number) {
  pmcsample_mark_int("thread", *(int*)number);
  return NULL;
}

int main(void) {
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
