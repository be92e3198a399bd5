// SPDX-License-Identifier: GPL-2.0-or-later
// The control sockets in a store's folder. A request is a word and its arguments, and its answer one
// message: "ok" or "error", a newline, and then the result or the error's line. The result is the daemon's
// status as JSON, unless a part of a live window was asked for.
//
// The kernel's queue of a socket cannot be shared out fairly. So anyone may call one socket, and only root
// and the daemon's own user a second one, which nobody else can fill. Both take the same requests.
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

class ControlServer : NonCopyable {
 public:
  /// Answers a request, or throws Error.
  using Handler = std::function<std::string(const std::string& request, Access)>;

  /// The caller holds the folder's lock. Throws Error.
  ControlServer(const std::string& dir, os::Poller& poller, Handler handler);
  ~ControlServer();

  /// Whether its sockets are still in the folder.
  [[nodiscard]] bool in_place() const;

 private:
  struct Caller {
    os::Fd connection;
    uid_t user = 0;
  };
  using Callers = std::list<Caller>;

  void accept(const os::Listener& listener);
  void answer(Callers::iterator caller);
  void drop(Callers::iterator caller);

  std::string dir_;
  os::Poller& poller_;
  Handler handler_;
  os::Listener public_;
  os::Listener private_;
  Callers callers_;  ///< Those that have yet to speak, the oldest first.
};

}  // namespace pmc::control
