// SPDX-License-Identifier: GPL-2.0-or-later
// In its own table the thread makes bare system calls, since ThreadSanitizer knows of only one table.
#include "code/worker/launcher.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "base/os/file.h"
#include "base/os/quiet_thread.h"
#include "code/worker/protocol.h"

namespace pmc::code {
namespace {

/// A datagram without bytes that carries one descriptor.
struct Parcel : NonCopyable {
  explicit Parcel(int fd) {
    *CMSG_FIRSTHDR(&header) = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(CMSG_FIRSTHDR(&header)), &fd, sizeof fd);
  }
  [[nodiscard]] int content() const {
    int fd = -1;
    if (header.msg_controllen > 0) std::memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof fd);
    return fd;
  }

  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{.msg_control = control, .msg_controllen = sizeof control};
};

/// The limit on descriptors may be a billion. Other threads may make the table grow, so this is twice its
/// size.
long descriptor_table_size() {
  constexpr std::string_view kField = "\nFDSize:";
  const std::string status = os::read_file("/proc/self/status").value_or("");
  const std::size_t at = status.find(kField);
  return at == std::string::npos ? sysconf(_SC_OPEN_MAX)
                                 : 2 * std::strtol(&status[at + kField.size()], nullptr, 10);
}

/// Containers forbid the first way, and kernels before 5.9 lack the second. With neither, the table stays
/// shared, and workers still start.
void keep_only(int kept, long table_size) {
  if (unshare(CLONE_FILES) != 0 && close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE) != 0) return;
  for (int fd = 0; fd < kept; ++fd) syscall(SYS_close, fd);
  // Without close_range(), closefrom() would go by the main thread's table in /proc.
  if (close_range(kept + 1, ~0U, 0) == 0) return;
  for (long fd = table_size; fd > kept; --fd) syscall(SYS_close, fd);
}

/// Starts it in a session of its own, so that no terminal signals it, and with every signal blocked: a
/// service manager's SIGTERM reaches it too, while the last report still needs it. Returns an errno value.
int spawn_worker(const std::string& program, bool for_queries, int socket, pid_t& pid) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = posix_spawn_file_actions_adddup2(&actions, socket, kWorkerSocket);
  if (error == 0) error = posix_spawn_file_actions_addclosefrom_np(&actions, kWorkerSocket + 1);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (error == 0) error = posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const std::array<char*, 3> arguments{const_cast<char*>(program.c_str()),
                                       for_queries ? const_cast<char*>(kForQueries.data()) : nullptr,
                                       nullptr};
  const std::array<char*, 1> environment{nullptr};
  if (error == 0)
    error = posix_spawn(&pid, program.c_str(), &actions, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

Launcher& Launcher::instance() {
  static auto* const launcher = new Launcher;
  return *launcher;
}

Launcher::Launcher() {
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category());
  sending_.reset(ends[0]);
  receiving_.reset(ends[1]);
  os::quiet_thread("pmc-launcher", [this] { serve(); }).detach();
  run([this, size = descriptor_table_size()] { keep_only(receiving_.get(), size); });
}

int Launcher::start(const std::string& program, bool for_queries, int socket, pid_t& pid) {
  const std::lock_guard turn(callers_);
  if (const Parcel sent(socket); sendmsg(sending_.get(), &sent.header, 0) < 0) return errno;
  int error = EMFILE;
  run([&] {
    Parcel received(-1);
    syscall(SYS_recvmsg, receiving_.get(), &received.header, MSG_CMSG_CLOEXEC);
    if (received.content() < 0) return;
    error = spawn_worker(program, for_queries, received.content(), pid);
    syscall(SYS_close, received.content());
  });
  return error;
}

void Launcher::run(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  job_ = std::move(job);
  job_changed_.notify_one();
  job_changed_.wait(lock, [this] { return !job_; });
}

void Launcher::serve() {
  for (std::unique_lock lock(mutex_);; job_changed_.notify_one()) {
    job_changed_.wait(lock, [this] { return job_ != nullptr; });
    std::exchange(job_, nullptr)();
  }
}

}  // namespace pmc::code
