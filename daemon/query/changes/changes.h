// SPDX-License-Identifier: GPL-2.0-or-later
// The answer to "since when?": the moments at which rows' rates stepped, and what else happened then.
#pragma once

#include "query/profile.h"

namespace pmc::query {

/// Something that happened within two windows of a change.
struct Coincidence {
  enum class Kind : std::uint8_t { marker, new_build, new_process, ended_process, new_run };
  Kind kind = Kind::marker;
  std::string name;    ///< Of the marker, module or process; the run's number.
  std::string detail;  ///< The marker's value, the build's ID or the process's; it may be empty.
  WallTime time = 0;
};

struct RateChange {
  std::string event;
  Unit unit = Unit::count;
  std::vector<Label> labels;  ///< By key.
  WallTime at = 0;
  WallTime since = 0;  ///< When the old level began,
  WallTime until = 0;  ///< and when the new one ended.
  double before = 0;   ///< Events a second.
  double after = 0;
  std::vector<Coincidence> coincidences;
  std::string diff_command;
};

struct Changes {
  Overview overview;  ///< Without the events' amounts.
  Keys keys;
  std::vector<RateChange> changes;  ///< Event by event, the largest first.
  std::size_t left_out = 0;
  std::vector<std::vector<Label>> recurring;  ///< The rows that keep rising and falling, the largest first.
  std::size_t stored_windows = 0;
  std::size_t windows_read = 0;
};

/// The keys of these names. Throws UsageError for one whose rows cannot be followed over time.
Keys keys_to_follow(const std::vector<std::string>& names);

/// So many hits take a few seconds to read.
inline constexpr std::uint64_t kHitsForChanges = 2'500'000;

/// `history` is of `selection`. If its windows hold more than `most_hits`, only some are read, and then more
/// of those around each change. The breakdown's limit is for each event. Throws Error.
Changes find_changes(History& history, const Selection& selection, const Breakdown& breakdown,
                     std::uint64_t most_hits = kHitsForChanges);

}  // namespace pmc::query
