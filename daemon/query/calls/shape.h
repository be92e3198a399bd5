// SPDX-License-Identifier: GPL-2.0-or-later
// How samples' stacks become the frames of a call tree or an export.
#pragma once

#include <string>
#include <vector>

#include "query/keys.h"

namespace pmc::query {

/// What tells one frame from another.
enum class FrameDetail : std::uint8_t { module, function, address, line };

struct StackShape {
  Keys owners;  ///< Each puts a frame above the stacks, such as the process.
  FrameDetail detail = FrameDetail::function;
  std::uint64_t bucket = 1;  ///< For Detail::address.
  bool builds = false;       ///< Whether two builds of a module are kept apart.
  /// Whether source lines may be read, to tell functions of one name apart. pmcd never reads them.
  bool reads_files = false;
  /// Whether off-cpu and wall have the reason for waiting as their top frame, even if it is no owner.
  bool waits_on_top = false;
};

/// From the names that --by takes: those about code choose the detail, and the others are owners.
StackShape shape_for(const std::vector<std::string>& by, std::uint64_t bucket);

}  // namespace pmc::query
