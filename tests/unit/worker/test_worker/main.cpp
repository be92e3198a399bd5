// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>

#include "base/os/clock.h"
#include "symbolizer/worker.h"
#include "unit/worker/test_request.h"

namespace {

using namespace pmc;

long map_memory(int protection, int flags) {
  return mmap(nullptr, 1, protection, flags | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -1 : 0;
}

/// `path` is this program's.
long try_system_call(const std::string& name, const char* path) {
  struct stat status {};
  if (name == "open") return open(path, O_RDONLY);
  if (name == "stat") return syscall(SYS_newfstatat, AT_FDCWD, path, &status, AT_EMPTY_PATH);
  if (name == "socket") return socket(AF_UNIX, SOCK_STREAM, 0);
  if (name == "exec") return execl(path, path, nullptr);
  if (name == "signal") return kill(getppid(), 0);
  if (name == "thread signal") return syscall(SYS_tgkill, getppid(), getppid(), 0);
  if (name == "signal by descriptor") return fcntl(code::kWorkerSocket, F_SETOWN, getpid());
  if (name == "outlive") return prctl(PR_SET_PDEATHSIG, 0);
  if (name == "executable memory") return map_memory(PROT_READ | PROT_EXEC, MAP_PRIVATE);
  if (name == "shared memory") return map_memory(PROT_READ, MAP_SHARED);
  if (name == "private memory") return map_memory(PROT_READ, MAP_PRIVATE);
  if (name != "fork") throw Error("no such system call");
  const long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (child == 0) _exit(0);
  return child;
}

void wait_for_byte(const code::Descriptor& pipe) {
  char byte = 0;
  if (pipe && read(pipe.get(), &byte, 1) < 0) throw Error("the pipe is broken");
}

code::TestReply act(const code::TestRequest& request) {
  const auto& [action, text, number, file] = request;
  code::TestReply reply{getpid()};
  if (action == "echo") return {getpid(), 0, text, file};
  if (action == "refuse") throw Error(text);
  if (action == "crash") abort();
  if (action == "last") symbolizer::end_after_reply();
  if (action == "long reply") reply.text.resize(number);
  if (action == "system call") reply.error = try_system_call(text, program_invocation_name) < 0 ? errno : 0;
  if (action == "spin") {
    const Nanos end = os::read_clock(CLOCK_PROCESS_CPUTIME_ID) + static_cast<Nanos>(number);
    while (os::read_clock(CLOCK_PROCESS_CPUTIME_ID) < end) {
    }
  }
  if (action == "lift limit and allocate") {
    rlimit limit{};
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_DATA, &limit);
  }
  if (action.ends_with("allocate")) {
    const std::string memory(number, 'x');
    wait_for_byte(file);
  }
  if (action == "keep") static const std::string kept(number, 'x');
  for (std::size_t asked = 0; action == "ask" && asked < number; ++asked) symbolizer::ask_client({});
  if (action == "fill page tables") {
    constexpr std::size_t kSpan = 2U << 20U;  // What a page of 4 KiB in the tables covers.
    for (std::size_t filled = 0; filled < number; filled += 4096) {
      void* const span = mmap(nullptr, kSpan + 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      reply.error += *static_cast<const volatile char*>(span);
    }
    wait_for_byte(file);
  }
  if (action == "wait") {
    symbolizer::ask_client({});  // This tells the test that the call is under way.
    wait_for_byte(file);
  }
  if (action == "read mapped") {
    const auto* bytes =
        static_cast<const volatile char*>(mmap(nullptr, number, PROT_READ, MAP_PRIVATE, file.get(), 0));
    symbolizer::ask_client({});
    reply.text.assign(1, bytes[number - 1]);
  }
  return reply;
}

}  // namespace

int main() {
  pmc::symbolizer::Operations operations;
  operations.add(act);
  return pmc::symbolizer::run_worker(operations);
}
