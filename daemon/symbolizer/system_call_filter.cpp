// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/system_call_filter.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <vector>

#include "code/worker/protocol.h"

// The C library's fstat() makes a system call that also takes a path, which no filter can look into. This one
// stands in for it in the whole program.
extern "C" int fstat(int fd, struct stat* status) noexcept {
  return static_cast<int>(syscall(SYS_fstat, fd, status));
}

namespace pmc::symbolizer {
namespace {

struct AllowedCall {
  int number;
  std::vector<scmp_arg_cmp> conditions;
};

scmp_arg_cmp argument_is(unsigned index, scmp_datum_t value) {
  return {index, SCMP_CMP_EQ, value, 0};
}

scmp_arg_cmp argument_lacks(unsigned index, scmp_datum_t bits) {
  return {index, SCMP_CMP_MASKED_EQ, bits, 0};
}

std::vector<AllowedCall> allowed_calls() {
  std::vector<AllowedCall> calls{
      // Descriptors that it has.
      {SCMP_SYS(read)},
      {SCMP_SYS(pread64)},
      {SCMP_SYS(write)},
      {SCMP_SYS(pwrite64)},
      {SCMP_SYS(lseek)},
      {SCMP_SYS(fstat)},
      {SCMP_SYS(ftruncate)},
      {SCMP_SYS(close)},
      {SCMP_SYS(fcntl), {argument_is(1, F_DUPFD_CLOEXEC)}},
      {SCMP_SYS(fcntl), {argument_is(1, F_GETFD)}},
      {SCMP_SYS(fcntl), {argument_is(1, F_GETFL)}},
      {SCMP_SYS(sendmsg), {argument_is(0, code::kWorkerSocket)}},
      {SCMP_SYS(recvmsg), {argument_is(0, code::kWorkerSocket)}},
      // Memory that is not executable. Shared memory and stacks would escape the limit on its data.
      {SCMP_SYS(brk)},
      {SCMP_SYS(mmap),
       {argument_lacks(2, PROT_EXEC), argument_lacks(3, MAP_SHARED | MAP_GROWSDOWN | MAP_HUGETLB)}},
      {SCMP_SYS(mprotect), {argument_lacks(2, PROT_EXEC)}},
      {SCMP_SYS(mremap)},
      {SCMP_SYS(munmap)},
      {SCMP_SYS(madvise), {argument_is(2, MADV_DONTNEED)}},
      {SCMP_SYS(prlimit64), {argument_is(0, 0), argument_is(1, RLIMIT_DATA)}},
      // Itself. With tgkill, abort() works.
      {SCMP_SYS(clock_gettime)},
      {SCMP_SYS(futex)},
      {SCMP_SYS(getpid)},
      {SCMP_SYS(getppid)},
      {SCMP_SYS(gettid)},
      {SCMP_SYS(setitimer)},
      {SCMP_SYS(rt_sigaction)},
      {SCMP_SYS(rt_sigprocmask)},
      {SCMP_SYS(rt_sigreturn)},
      {SCMP_SYS(tgkill), {argument_is(0, getpid())}},
      {SCMP_SYS(restart_syscall)},
      {SCMP_SYS(exit)},
      {SCMP_SYS(exit_group)},
  };
  if (code::kSanitized)
    calls.insert(calls.end(), {{SCMP_SYS(pipe2)}, {SCMP_SYS(sigaltstack)}, {SCMP_SYS(sched_yield)}});
  return calls;
}

}  // namespace

bool filter_system_calls() {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                                 seccomp_release);
  int result = filter ? seccomp_attr_set(filter.get(), SCMP_FLTATR_API_SYSRAWRC, 1) : -ENOMEM;
  if (result == 0) result = seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL);
  for (const auto& [number, conditions] : allowed_calls()) {
    if (result == 0)
      result =
          seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, number, conditions.size(), conditions.data());
  }
  if (result == 0) result = seccomp_load(filter.get());
  errno = -result;
  return result == 0;
}

}  // namespace pmc::symbolizer
