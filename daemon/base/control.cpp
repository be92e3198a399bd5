// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/control.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/model/error.h"
#include "base/os/child.h"
#include "base/os/clock.h"
#include "base/os/file.h"

namespace pmc::control {
namespace {

constexpr const char* kControlSocket = "pmcd.sock";
constexpr std::string_view kOk = "ok\n";
constexpr std::string_view kFailed = "error\n";
constexpr std::size_t kMostSilentCallers = 64;

Error cannot_connect(const std::string& dir, int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return {"no pmcd is running on " + dir, "start one with pmcd, or name its folder with --dir"};
    case ECONNREFUSED:
      return {"the pmcd on " + dir + " is not running, and left a stale socket", "start it again with pmcd"};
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

Access access_of(int connection, const std::string& dir) {
  const uid_t caller = os::peer_of(connection).uid;
  if (caller == 0 || caller == geteuid()) return Access::control;
  struct stat folder {};
  const bool member =
      stat(dir.c_str(), &folder) == 0 && std::ranges::count(groups_of_peer(connection), folder.st_gid) > 0;
  return member ? Access::read : Access::status;
}

}  // namespace

std::string ask_daemon(const std::string& dir, const std::string& request, bool until_exit) {
  const os::Fd connection = os::connect_to(dir, kControlSocket);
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
    : dir_(dir), poller_(poller), handler_(std::move(handler)), listener_(dir, kControlSocket) {
  poller_.watch(listener_.fd(), [this] { accept(); });
}

void ControlServer::accept() {
  os::Fd connection = listener_.accept();
  if (!connection) return;
  if (connections_.size() >= kMostSilentCallers) drop(connections_.begin());
  const auto at = connections_.insert(connections_.end(), std::move(connection));
  poller_.watch(at->get(), [this, at] { answer(at); });
}

void ControlServer::answer(std::list<os::Fd>::iterator connection) {
  const int fd = connection->get();
  const std::optional<std::string> request = os::receive_message(fd, 0);
  if (!request) return;
  if (!request->empty()) {
    try {
      os::send_message(fd, std::string(kOk) + handler_(*request, access_of(fd, dir_)));
    } catch (const Error& error) {
      os::send_message(fd, std::string(kFailed) + error.what());
    }
  }
  drop(connection);
}

void ControlServer::drop(std::list<os::Fd>::iterator connection) {
  poller_.forget(connection->get());
  connections_.erase(connection);
}

}  // namespace pmc::control
