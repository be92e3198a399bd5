// SPDX-License-Identifier: GPL-2.0-or-later
// Markers as they travel. Any user can send any bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/model/window.h"

namespace pmc::markers {

struct Datagram {
  Marker marker;  ///< Only its name and value.
  bool waits = false;
  bool wants_receipt = false;
  std::uint16_t lost = 0;  ///< By the sender's word, its earlier markers that found the queue full.
};

/// The byte that a waiting sender gets. Only one that wants a receipt gets any but the first two.
enum class Answer : std::uint8_t {
  done = 0,
  too_many = 1,
  pending = 2,  ///< Another answer follows.
  stored_idle = 3,
  with_next_window = 4,  ///< It cuts no window, so nobody waits for one.
  not_stored = 5,
};

/// Nothing if it is malformed or too large.
std::optional<Datagram> parse_datagram(std::string_view bytes);

/// Throws UsageError unless `name` could be a marker's.
void check_marker_name(const std::string& name);

}  // namespace pmc::markers
