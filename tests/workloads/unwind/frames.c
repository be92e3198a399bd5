// SPDX-License-Identifier: GPL-2.0-or-later
// frames SHAPE [NUMBER]: builds a stack of that shape, and spins on top of it until it is killed.
// The shape `tour` instead passes once through many kinds of frame, between two SIGSTOPs.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone))

enum { kStackBytes = 1 << 16 };

void spin_on_stack(uintptr_t sp);
void spin_in_loop(void);
void spin_in_signal_loop(void);
void _init(void);
void _fini(void);
extern const char generated_start[], generated_end[];

static volatile sig_atomic_t spinning = 1;
static uintptr_t number;

static void keep(const void* pointer) {
  __asm__ volatile("" : : "r"(pointer) : "memory");
}

// The variable-sized block gives it a frame pointer, which leaves would otherwise go without.
FRAME static void spin(void) {
  keep(alloca(number % 2 + 1));
  while (spinning) continue;
}

FRAME static void descend(uintptr_t depth) {
  char padding[240];
  keep(padding);
  depth > 1 ? descend(depth - 1) : spin();
  keep(padding);
}

FRAME static void deep(void) {
  descend(number);
}

FRAME static void handler(int signal_number) {
  (void)signal_number;
  spin();
}

FRAME static void signalled(void) {
  static char other_stack[kStackBytes];
  if (number) sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
  kill(getpid(), SIGUSR1);
}

FRAME static void* thread_main(void* unused) {
  spin();
  return unused;
}

FRAME static void threaded(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, thread_main, NULL);
  pthread_join(thread, NULL);
}

FRAME static void calling(void) {
  while (spinning) getppid();
}

// Each read is of a page that is not there, and the kernel goes by IRET both ways.
FRAME static void faulting(void) {
  enum { kBytes = 1 << 30, kPage = 4096 };
  const volatile char* pages = mmap(NULL, kBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)pages, kBytes, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < kBytes; at += kPage) (void)pages[at];
  munmap((void*)pages, kBytes);
}

FRAME static void faults(void) {
  while (spinning) faulting();
}

// The next two are for uprobes. One begins by making room on the stack, and the other with a push.
FRAME static void probed_inner(void) {
  char padding[240];
  keep(padding);
  for (uintptr_t turn = 0; turn < number; ++turn) keep(padding);
}

FRAME static void probed_outer(const void* kept) {
  __asm__ volatile("" : : : "rbx");
  probed_inner();
  keep(kept);
}

FRAME static void probing(void) {
  while (spinning) probed_outer(&number);
}

FRAME static void generating(void) {
  void* code = mmap((void*)number, kStackBytes, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  memcpy(code, generated_start, generated_end - generated_start);
  ((void (*)(void (*)(void)))code)(spin);
}

// Most of this frame's pages are never touched.
FRAME static void hollow(void) {
  char untouched[24000];
  keep(untouched);
  spin();
}

// Alignment, a variable size and arguments on the stack make gcc keep the frame's address in memory.
FRAME static void realigned(long a, long b, long c, long d, long e, long f, long on_stack) {
  _Alignas(64) char aligned[64];
  keep(aligned);
  keep(alloca(a + b + c + d + e + f));
  spin();
  keep(&on_stack);
}

FRAME static void tour(void) {
  struct timespec now;
  spinning = 0;
  raise(SIGSTOP);
  // The vdso starts over if a tick comes while it reads, so its single steps must be few.
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  realigned(now.tv_nsec % 8, 1, 2, 3, 4, 5, 6);
  signalled();
  descend(3);
  _init();
  _fini();
  raise(SIGSTOP);
}

static void stop_spinning(int signal_number) {
  (void)signal_number;
  spinning = 0;
}

// After a SIGUSR2, goes on as `deep 3`.
FRAME static void replaced(void) {
  signal(SIGUSR2, stop_spinning);
  spin();
  execl("/proc/self/exe", "frames", "deep", "3", NULL);
}

FRAME static void astray(void) {
  spin_on_stack(number);
}

static const struct {
  const char* name;
  void (*build)(void);
} shapes[] = {
    {"deep", deep},
    {"signal", signalled},
    {"thread", threaded},
    {"syscalls", calling},
    {"faults", faults},
    {"probed", probing},
    {"jit", generating},
    {"hollow", hollow},
    {"tour", tour},
    {"exec", replaced},
    {"astray", astray},
    {"loop", spin_in_loop},
    {"signal-loop", spin_in_signal_loop},
};

int main(int argc, char** argv) {
  if (argc > 2) number = strtoull(argv[2], NULL, 0);
  for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof shapes[0]; ++i) {
    if (strcmp(argv[1], shapes[i].name) != 0) continue;
    shapes[i].build();
    return 0;
  }
  return 2;
}
