// SPDX-License-Identifier: GPL-2.0-or-later
// Preloaded, it hides from a program what Linux has gained since 4.18: system calls, by a filter that its
// children inherit, and features of perf events, which a filter cannot look into.
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))

// Every call from pidfd_send_signal on came with Linux 5.1 or later.
__attribute__((constructor)) static void hide_system_calls(void) {
  struct sock_filter code[] = {
      LOAD(nr),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, SYS_pidfd_send_signal, 0, 1),
      FAIL(ENOSYS),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_waitid, 0, 3),
      LOAD(args[0]),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, P_PIDFD, 0, 1),
      FAIL(EINVAL),
      LOAD(nr),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrandom, 0, 3),
      LOAD(args[2]),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, GRND_INSECURE, 0, 1),
      FAIL(EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof code / sizeof *code, code};
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) return;
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    abort();
}

static int is_newer(const struct perf_event_attr* event) {
  enum { kFlagsOf418 = 29, kSampleFieldsOf418 = 20, kReadFieldsOf418 = 4 };
  const __u64 flags = (&event->read_format)[1];
  return flags >> kFlagsOf418 != 0 || event->sample_type >> kSampleFieldsOf418 != 0 ||
         event->read_format >> kReadFieldsOf418 != 0;
}

// The C library may answer without a system call.
ssize_t getrandom(void* buffer, size_t length, unsigned flags) {
  return syscall(SYS_getrandom, buffer, length, flags);
}

long syscall(long number, ...) {
  va_list list;
  va_start(list, number);
  const void* first = va_arg(list, void*);
  long rest[5];
  for (int i = 0; i < 5; ++i) rest[i] = va_arg(list, long);
  va_end(list);
  if (number == SYS_perf_event_open && is_newer(first)) {
    errno = EINVAL;
    return -1;
  }
  long (*const real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
