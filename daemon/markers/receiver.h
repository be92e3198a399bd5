// SPDX-License-Identifier: GPL-2.0-or-later
// The receiving end of <pmcsample/marker.h>.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "markers/rate_limit.h"
#include "model/window.h"
#include "os/fd.h"

namespace pmc::markers {

struct Arrival {
  Nanos time = 0;  ///< When it was sent, on CLOCK_MONOTONIC; `marker.time` is the same moment.
  Marker marker;
};

struct Delivery {
  std::vector<Arrival> arrivals;  ///< In time order.
  std::uint64_t dropped = 0;      ///< Malformed, or over the limits of size or rate.
};

class Receiver {
 public:
  /// Binds the socket in a store's folder, which any user who can reach the folder may write to.
  /// It replaces one that is there, so hold the store's lock. Throws Error.
  explicit Receiver(const std::string& store_dir);
  /// Binds a private socket, for the commands that are given environment(). Throws Error.
  Receiver();
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  /// Removes the socket.
  ~Receiver();

  /// Readable while markers wait. The kernel queues few of them, so drain promptly, even when idle.
  [[nodiscard]] int fd() const { return socket_.get(); }
  /// The "NAME=value" entry that points a command's markers here.
  [[nodiscard]] std::string environment() const;

  /// Takes what is waiting, up to a bound, and never blocks.
  /// A sender that waits, as `pmcctl mark` does, is let go only after `observe` has seen its marker.
  Delivery drain(const std::function<void(const Marker&)>& observe = {});

 private:
  void bind_socket();

  std::string dir_;
  bool private_ = false;
  os::Fd folder_;
  os::Fd socket_;
  std::uint32_t owner_ = 0;
  Nanos latest_ = 0;  ///< The time of the last arrival.
  RateLimit limit_;
};

}  // namespace pmc::markers
