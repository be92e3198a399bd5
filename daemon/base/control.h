// SPDX-License-Identifier: GPL-2.0-or-later
// The control socket in a store's folder. A request is a word and its arguments, and its answer one
// message: "ok" or "error", a newline, and then the result or the error's line. The result is the daemon's
// status as JSON, unless a part of a live window was asked for.
#pragma once

#include <functional>
#include <list>
#include <string>

#include "base/os/local_socket.h"
#include "base/os/poller.h"

namespace pmc::control {

/// Sends a request to the folder's daemon, and returns its answer. Throws Error, which also stands
/// for one that the daemon reports. With `until_exit` it returns when the daemon has ended.
std::string ask_daemon(const std::string& dir, const std::string& request, bool until_exit = false);

/// What a caller may do. Each includes those before it.
enum class Access {
  status,   ///< Anyone.
  read,     ///< The folder's group.
  control,  ///< Root, and the daemon's own user.
};

class ControlServer {
 public:
  /// Answers a request, or throws Error.
  using Handler = std::function<std::string(const std::string& request, Access)>;

  /// The caller holds the folder's lock. Throws Error.
  ControlServer(const std::string& dir, os::Poller& poller, Handler handler);

 private:
  void accept();
  void answer(std::list<os::Fd>::iterator connection);
  void drop(std::list<os::Fd>::iterator connection);

  std::string dir_;
  os::Poller& poller_;
  Handler handler_;
  os::Listener listener_;
  std::list<os::Fd> connections_;  ///< Those that have yet to speak, the oldest first.
};

}  // namespace pmc::control
