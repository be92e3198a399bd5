// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "code/worker/protocol.h"

namespace pmc::code {

/// Asks for a file's build ID in hexadecimal, which is empty if it has none.
struct IdentifyRequest {
  static constexpr std::string_view kName = "identify";
  static constexpr Limits kLimits{.queue = Queue::quick, .cpu = 250 * kMillisecond, .reply = 1024};
  using Reply = std::string;

  Descriptor file;

  [[nodiscard]] static bool accepts(const Reply& build_id) {
    return build_id.size() % 2 == 0 && build_id.find_first_not_of("0123456789abcdef") == std::string::npos;
  }
};
PMC_MESSAGE(IdentifyRequest, file)

}  // namespace pmc::code
