// SPDX-License-Identifier: GPL-2.0-or-later
// Markers as they travel. Any user can send any bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/window.h"

namespace pmc::markers {

struct Datagram {
  Marker marker;  ///< Only its name and value.
  bool waits = false;
  std::uint16_t lost = 0;  ///< By the sender's word, its earlier markers that found the queue full.
};

/// Nothing if it is malformed or too large.
std::optional<Datagram> parse_datagram(std::string_view bytes);

/// Throws UsageError unless `name` could be a marker's.
void check_marker_name(const std::string& name);

/// Sends a marker to the receiver in `dir`, and waits for a moment until it is taken. Throws Error.
void send_marker(const std::string& dir, const Marker& marker);

/// The folder that this process's markers go to.
std::string default_marker_dir();

}  // namespace pmc::markers
