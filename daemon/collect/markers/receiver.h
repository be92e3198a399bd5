// SPDX-License-Identifier: GPL-2.0-or-later
// The receiving end of <pmcsample/marker.h>.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/model/window.h"
#include "base/os/fd.h"
#include "collect/markers/delivery.h"
#include "collect/markers/rate_limit.h"

namespace pmc::markers {

class Receiver : NonCopyable {
 public:
  /// Binds `markers/markers.sock` in a store's folder, and links `markers.sock` to it. Any user who can
  /// reach it may write to it. It replaces a socket that is there, so hold the store's lock. Throws Error.
  explicit Receiver(const std::string& store_dir);
  /// Binds a private socket, for the commands that are given environment(). Throws Error.
  Receiver();
  /// Removes the socket. A store's folder for it stays, since containers may have it mounted.
  ~Receiver();

  /// Readable while markers wait. The kernel queues few of them, so drain promptly, even when idle.
  [[nodiscard]] int fd() const { return socket_->get(); }
  /// The "NAME=value" entry that points a command's markers here.
  [[nodiscard]] std::string environment() const;

  /// Takes what is waiting, up to a bound, and never blocks.
  /// A sender that waits is let go only after `observe` has seen its marker, and one that wants a
  /// receipt only when that is answered or destroyed.
  Delivery drain(const std::function<void(const Marker&)>& observe = {});

 private:
  void bind_socket();
  void require(bool done) const;
  /// Whether the marker is kept. One that may not cut a window stops being trusted.
  bool admit(Datagram& datagram, bool awaited, Nanos now);

  std::string dir_;
  os::Fd store_;   ///< None if it is private.
  os::Fd folder_;  ///< The socket's.
  std::shared_ptr<const os::Fd> socket_;
  std::uint32_t owner_ = 0;
  Nanos latest_ = 0;  ///< The time of the last arrival.
  RateLimit limit_;
  CutLimit cuts_;
};

}  // namespace pmc::markers
