// SPDX-License-Identifier: GPL-2.0-or-later
// Which samples a question is about, as the user put it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "query/time/moment.h"

namespace pmc::query {

/// Which frames are shown of a stack that has interpreted ones. The first two need no frame below those.
enum class FrameView : std::uint8_t { mixed, language, native, all };
inline constexpr std::array kFrameViewNames{"mixed", "language", "native", "all"};

/// A sample passes if it matches one of each list of `patterns`, and none that is `excluded`. In names, `*`
/// matches anything.
struct Filter {
  using Patterns =
      std::map<std::string, std::vector<std::string>, std::less<>>;  ///< By the name of their key.

  std::vector<std::string> events;  ///< Empty for all.
  Patterns patterns;
  Patterns excluded;
  bool idle = false;         ///< Whether the samples of idle CPUs count at all.
  std::uint64_t bucket = 1;  ///< How many bytes an address in a pattern spans.
  Nanos step = 0;            ///< How long a moment in a pattern lasts.
  FrameView frames = FrameView::mixed;
  bool for_people = false;  ///< The answer is text or a page, where waits are shown as waits.h says.
  bool all_waits = false;   ///< Even there, idle threads are not folded.
};

inline std::span<const std::string> patterns_of(const Filter::Patterns& patterns, std::string_view key) {
  const auto found = patterns.find(key);
  return found == patterns.end() ? std::span<const std::string>() : found->second;
}

struct Selection {
  std::vector<std::string> dirs;
  std::string since;  ///< These three are empty for no limit.
  std::string until;
  std::string run;  ///< A run's number, a range such as "1-5", or "last".
  Filter filter;
  std::vector<std::string> debug_dirs;  ///< May hold names for code that was stored without any.
  RangeNames names;
  std::uint64_t preview_bytes = 0;  ///< A scan of functions reads about so much of the range; 0 for all.

  [[nodiscard]] bool has_range() const { return !since.empty() || !until.empty() || !run.empty(); }
};

/// The parts of "a, b". An event such as "cpu/event=1,umask=2/" is one part. Throws UsageError if there is
/// none.
std::vector<std::string> parse_list(std::string_view list);

/// "ns::f" for "ns::f(int) const".
std::string_view without_parameters(std::string_view name);

/// It is true for an empty list, too.
bool matches_event(const std::vector<std::string>& patterns, std::string_view name);
/// By the whole name, or without its parameters.
bool matches_function(std::string_view pattern, std::string_view name);

}  // namespace pmc::query
