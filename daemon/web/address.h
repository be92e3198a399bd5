// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>

#include "base/os/fd.h"

namespace pmc::web {

struct Address {
  std::string host;
  std::uint16_t port = 0;  ///< 0 for any that is free.

  /// "127.0.0.1:9464", "[::1]:9464".
  [[nodiscard]] std::string spelled() const;
  /// Only for a host in numbers.
  [[nodiscard]] bool is_loopback() const;
  bool operator==(const Address&) const = default;
};

/// "9464" and ":9464" mean loopback; else "HOST:9464" or "[::1]:9464". Throws UsageError.
Address parse_address(const std::string& typed);

/// The two ends of a socket, in numbers. They throw Error.
Address local_address(int socket);
Address peer_address(int socket);

struct TcpListener {
  os::Fd socket;  ///< It does not block.
  Address bound;  ///< In numbers.
};

/// Throws Error.
TcpListener listen_at(const Address& address);

}  // namespace pmc::web
