// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/control.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_end.h"
#include "base/os/stall.h"

namespace pmc::control {
namespace {

constexpr const char* kPublicSocket = "pmcd.sock";
constexpr const char* kPrivateSocket = "pmcd.private.sock";
constexpr std::string_view kOk = "ok\n";
constexpr std::string_view kFailed = "error\n";
constexpr std::size_t kMostSilentCallers = 64;
constexpr int kSpareCalls = 32;

Error cannot_connect(const std::string& dir, int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return {"no pmcd is running on " + dir, "start one with pmcd, or name its folder with --dir"};
    case ECONNREFUSED:
      return {"the pmcd on " + dir + " is not running, and left a stale socket", "start it again with pmcd"};
    case EAGAIN:
      return {"the pmcd on " + dir + " takes no calls", "see whether it is stopped, or ask as root"};
    case EACCES:
      return {"no permission to reach the pmcd on " + dir, "run as root"};
    default:
      return {"cannot reach the pmcd on " + dir + ": " + os::error_text(error), "see pmcd.log there"};
  }
}

std::vector<gid_t> groups_of_peer(int connection) {
  socklen_t size = 0;
  getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);  // This only tells the size.
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  groups.push_back(os::peer_of(connection).gid);
  return groups;
}

bool may_control(uid_t user) {
  return user == 0 || user == geteuid();
}

Access access_of(int connection, const std::string& dir) {
  if (may_control(os::peer_of(connection).uid)) return Access::control;
  struct stat folder {};
  const bool member =
      stat(dir.c_str(), &folder) == 0 && std::ranges::count(groups_of_peer(connection), folder.st_gid) > 0;
  return member ? Access::read : Access::status;
}

}  // namespace

std::string ask_daemon(const std::string& dir, const std::string& request, bool until_exit) {
  os::Fd connection = os::connect_to(dir, kPrivateSocket);
  if (!connection && errno != EAGAIN) connection = os::connect_to(dir, kPublicSocket);
  if (!connection) throw cannot_connect(dir, errno);
  const pid_t pid = os::peer_of(connection.get()).pid;
  const os::Fd process = os::watch_process(pid);
  os::send_message(connection.get(), request);

  // The others may have to wait for a report to be written.
  const Nanos patience = request == "status" || request.starts_with("live") ? 30 * kSecond : 5 * kMinute;
  const std::optional<std::string> answer = os::receive_message(connection.get(), patience);
  if (!answer)
    throw Error(fmt::format("pmcd (pid {}) does not answer", pid), "see whether it is stopped or stuck");
  if (answer->starts_with(kFailed)) throw Error(answer->substr(kFailed.size()));
  if (!answer->starts_with(kOk)) throw Error("pmcd ended before it answered", "see " + dir + "/pmcd.log");
  if (until_exit && process) {
    os::Poller poller;
    poller.watch(process.get());
    poller.wait(os::monotonic_now() + patience);
  }
  return answer->substr(kOk.size());
}

ControlServer::ControlServer(const std::string& dir, os::Poller& poller, Handler handler)
    : dir_(dir),
      poller_(poller),
      handler_(std::move(handler)),
      public_(dir, kPublicSocket),
      private_(dir, kPrivateSocket, S_IRUSR | S_IWUSR) {
  for (const os::Listener* listener : {&public_, &private_})
    poller_.watch(listener->fd(), [this, listener] { accept(*listener); });
}

ControlServer::~ControlServer() {
  while (!callers_.empty()) drop(callers_.begin());
  for (const os::Listener* listener : {&public_, &private_}) poller_.forget(listener->fd());
}

bool ControlServer::in_place() const {
  return std::ranges::all_of(std::array{kPublicSocket, kPrivateSocket}, [&](const char* name) {
    return access((dir_ + "/" + name).c_str(), F_OK) == 0 || errno != ENOENT;
  });
}

void ControlServer::accept(const os::Listener& listener) {
  os::Fd connection = listener.accept();
  if (!connection) return;
  const uid_t user = os::peer_of(connection.get()).uid;
  const auto caller = callers_.insert(callers_.end(), {std::move(connection), user});
  poller_.watch(caller->connection.get(), [this, caller] { answer(caller); });
  if (callers_.size() <= kMostSilentCallers) return;

  // The user with most calls loses the oldest. One person can own many IDs, so root's first calls weigh
  // nothing.
  std::map<uid_t, int> calls{{0, -kSpareCalls}, {geteuid(), -kSpareCalls}};
  for (const Caller& each : callers_) ++calls[each.user];
  drop(std::ranges::max_element(callers_, {}, [&](const Caller& each) { return calls[each.user]; }));
}

void ControlServer::answer(Callers::iterator caller) {
  const int fd = caller->connection.get();
  const std::optional<std::string> request = os::receive_message(fd, 0);
  if (!request) return;
  if (!request->empty()) {
    try {
      os::send_message(fd, std::string(kOk) + handler_(*request, access_of(fd, dir_)));
    } catch (const Error& error) {
      os::send_message(fd, std::string(kFailed) + error.what());
    }
  }
  drop(caller);
}

void ControlServer::drop(Callers::iterator caller) {
  poller_.forget(caller->connection.get());
  const os::Interrupter interrupter(os::kLongestLinger);
  callers_.erase(caller);
}

}  // namespace pmc::control
