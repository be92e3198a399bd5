// SPDX-License-Identifier: GPL-2.0-or-later
// What a receiver hands on.
#pragma once

#include <sys/un.h>

#include <memory>
#include <vector>

#include "base/os/fd.h"
#include "collect/markers/datagram.h"

namespace pmc::markers {

struct Arrival {
  Nanos time = 0;  ///< When it was sent, on CLOCK_MONOTONIC; `marker.time` is the same moment.
  Marker marker;
};

/// A sender that waits. If nothing else was said when this is destroyed, the sender hears `done`.
class Waiter : NonCopyable {
 public:
  Waiter(std::shared_ptr<const os::Fd> socket, const sockaddr_un& address, std::size_t address_size,
         bool trusted)
      : socket_(std::move(socket)), address_(address), address_size_(address_size), trusted_(trusted) {}
  ~Waiter() { answer(Answer::done); }

  /// Only `pending` may be followed by another.
  void answer(Answer answer);

 private:
  std::shared_ptr<const os::Fd> socket_;  ///< Null after the last answer.
  sockaddr_un address_;
  std::size_t address_size_;
  bool trusted_;
};

/// Owed to a sender that waits until its marker is stored.
struct Receipt {
  Marker marker;
  std::shared_ptr<Waiter> waiter;
};

struct Delivery {
  std::vector<Arrival> arrivals;  ///< In time order.
  std::uint64_t dropped = 0;      ///< Malformed, or over the limits of size or rate.
  std::vector<Receipt> receipts;  ///< For some of the arrivals.
};

}  // namespace pmc::markers
