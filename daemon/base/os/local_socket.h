// SPDX-License-Identifier: GPL-2.0-or-later
// Unix sockets that carry whole messages, at paths of any length.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/model/basics.h"
#include "base/os/fd.h"

namespace pmc::os {

/// A listening socket in a folder. It replaces a stale one, so the caller must know that nobody else listens
/// there.
class Listener : NonCopyable {
 public:
  /// Those whom `mode` lets write may call. Throws Error.
  Listener(const std::string& dir, std::string name, mode_t mode = 0666);
  ~Listener();

  [[nodiscard]] int fd() const { return socket_.get(); }
  /// A non-blocking connection, or none.
  [[nodiscard]] Fd accept() const;

 private:
  Fd folder_;
  std::string name_;
  Fd socket_;
};

/// Waits up to 30 seconds for room in the listener's queue. Returns no descriptor, with errno set, on
/// failure.
Fd connect_to(const std::string& dir, const std::string& name);

ucred peer_of(int connection);

bool send_message(int connection, std::string_view message);

/// Waits up to `patience`. The message is empty if the other end has gone, and absent if it is silent.
std::optional<std::string> receive_message(int connection, Nanos patience);

}  // namespace pmc::os
