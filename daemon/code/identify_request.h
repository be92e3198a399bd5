// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "code/table_requests.h"

namespace pmc::code {

/// Asks for a file's identity, which is empty if it has no build ID.
struct IdentifyRequest {
  static constexpr std::string_view kName = "identify";
  static constexpr Limits kLimits{.queue = Queue::quick, .cpu = 250 * kMillisecond, .reply = 1024};
  using Reply = std::string;

  Descriptor file;

  [[nodiscard]] static bool accepts(const Reply& identity) {
    return identity.empty() || (identity.starts_with(kBuildIdPrefix) && is_file_identity(identity));
  }
};
PMC_MESSAGE(IdentifyRequest, file)

/// Asks whether the last debug file that the worker is given belongs to this file, which has no DWARF itself.
struct DebugFileRequest {
  static constexpr std::string_view kName = "find debug file";
  static constexpr Limits kLimits{.queue = Queue::load, .cpu = 5 * kSecond, .reply = 1024};
  using Reply = bool;

  Descriptor file;

  [[nodiscard]] static bool accepts(const Reply& /*found*/) { return true; }
};
PMC_MESSAGE(DebugFileRequest, file)

}  // namespace pmc::code
