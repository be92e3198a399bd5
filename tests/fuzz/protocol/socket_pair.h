// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdlib>
#include <string_view>

#include "base/os/fd.h"

/// A socket for the code under test, and its other end. One thread plays both.
struct SocketPair {
  /// What always fits in the socket's buffer.
  static constexpr std::size_t kMostSent = 65536;

  SocketPair() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) std::abort();
    tested.reset(ends[0]);
    other.reset(ends[1]);
  }

  void send_and_close(std::string_view bytes) const {
    send(other.get(), bytes.data(), std::min(bytes.size(), kMostSent), 0);
    shutdown(other.get(), SHUT_WR);
  }
  void discard_received() const {
    std::array<char, 4096> bytes{};
    while (recv(other.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) > 0) {
    }
  }

  pmc::os::Fd tested;
  pmc::os::Fd other;
};
