// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/local_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>

#include "base/model/error.h"
#include "base/os/file.h"
#include "base/os/stall.h"

namespace pmc::os {
namespace {

constexpr std::size_t kLongestMessage = 65536;
constexpr int kBacklog = 128;
constexpr timeval kLongestQueueing{30, 0};

/// An address holds only 107 bytes, so a longer path goes by way of the folder's descriptor.
sockaddr_un address_in(const std::string& dir, int folder, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string path = dir + "/" + name;
  if (path.size() >= sizeof address.sun_path) path = "/proc/self/fd/" + std::to_string(folder) + "/" + name;
  path.copy(&address.sun_path[0], sizeof address.sun_path - 1);
  return address;
}

Fd open_folder(const std::string& dir) {
  return Fd(open(dir.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

Listener::Listener(const std::string& dir, std::string name, mode_t mode)
    : folder_(open_folder(dir)),
      name_(std::move(name)),
      socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  unlinkat(folder_.get(), name_.c_str(), 0);
  const sockaddr_un address = address_in(dir, folder_.get(), name_);
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      fchmodat(folder_.get(), name_.c_str(), mode, AT_SYMLINK_NOFOLLOW) != 0 ||
      listen(socket_.get(), kBacklog) != 0) {
    throw Error("cannot listen at " + dir + "/" + name_ + ": " + error_text(errno),
                "choose a writable folder on a local filesystem");
  }
}

Listener::~Listener() {
  const Interrupter interrupter(kLongestLinger);
  socket_.reset();
  unlinkat(folder_.get(), name_.c_str(), 0);
}

Fd Listener::accept() const {
  return Fd(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

Fd connect_to(const std::string& dir, const std::string& name) {
  const Fd folder = open_folder(dir);
  if (!folder) return {};
  Fd connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &kLongestQueueing, sizeof kLongestQueueing);
  const sockaddr_un address = address_in(dir, folder.get(), name);
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
  return connection;
}

ucred peer_of(int connection) {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1), .gid = static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

bool send_message(int connection, std::string_view message) {
  return send(connection, message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

std::optional<std::string> receive_message(int connection, Nanos patience) {
  pollfd waiting{.fd = connection, .events = POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&waiting, 1, static_cast<int>(patience / kMillisecond))) <= 0) return {};
  std::string message(kLongestMessage, '\0');
  const Interrupter interrupter(kLongestLinger);
  const ssize_t got = recv(connection, message.data(), message.size(), MSG_DONTWAIT);
  message.resize(got < 0 ? 0 : static_cast<std::size_t>(got));
  return message;
}

}  // namespace pmc::os
