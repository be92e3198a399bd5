// SPDX-License-Identifier: GPL-2.0-or-later
// A piece of a perf map or a jitdump, as the symbolizer parses it.
#pragma once

#include <pmcsample/unwind_table.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/model/basics.h"

namespace pmc::code {

inline constexpr std::uint64_t kLargestJitFile = 1ULL << 30U;
inline constexpr std::uint64_t kLongestJitLine = 8U << 20U;
/// A piece ends with the entry that reaches either bound.
inline constexpr std::uint64_t kJitPieceBytes = 256U << 10U;
inline constexpr std::size_t kJitPieceEntries = 4096;
inline constexpr std::size_t kMostRulesOfJitCode = 16;

enum class JitFormat : std::uint8_t { perf_map, jitdump };

struct JitRequest {
  JitFormat format = JitFormat::perf_map;
  std::uint64_t from = 0;  ///< Where an entry starts, or 0.
  std::uint64_t size = 0;  ///< The file is taken to end here. A perf map may be a newline shorter.
};

/// Code that a runtime has announced.
struct JitEntry {
  std::uint64_t start = 0;
  std::uint64_t moved_from = 0;  ///< If not 0, it has the name of the code that started there.
  Nanos time = 0;                ///< On CLOCK_MONOTONIC; 0 unless the file tells.
  std::uint64_t end = 0;         ///< The offset in the file just after the entry.
  std::uint32_t size = 0;
  std::uint32_t name_size = 0;
};

/// It holds from an offset in an entry's code up to that entry's next rule.
struct JitRule {
  std::uint32_t entry = 0;  ///< Its index in the piece.
  std::uint32_t offset = 0;
  pmcs_unwind_rule rule{};
};

/// Why a file yields no more entries.
enum class JitFlaw : std::uint8_t { none, unreadable, not_a_jitdump, malformed_record, long_line };

struct JitPiece {
  std::vector<JitEntry> entries;
  std::string names;          ///< Those of the entries, one after another.
  std::uint64_t reached = 0;  ///< Where the next piece starts.
  bool more = false;          ///< If not, at most an unfinished entry follows.
  JitFlaw flaw = JitFlaw::none;
  bool last_is_unended = false;  ///< The last entry's line has no newline, so its name may be cut short.
  std::vector<JitRule> rules;    ///< By entry, for those through which frame pointers do not lead.

  /// Calls `use(entry, name, is_unended)` for each.
  template <typename Use>
  void each_entry(const Use& use) const {
    std::string_view rest = names;
    for (const JitEntry& entry : entries) {
      use(entry, rest.substr(0, entry.name_size), last_is_unended && &entry == &entries.back());
      rest.remove_prefix(entry.name_size);
    }
  }
};

struct CodeRange {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
};

/// Evenly spaced copies of one trampoline, from the start of a mapping.
struct Trampolines {
  std::uint32_t stride = 1;
  std::vector<JitRule> rules;  ///< Empty if the mapping holds something else.

  [[nodiscard]] bool is_valid() const;
};

/// Whether a parser could have given this answer. No other may be used.
bool is_answer_to(const JitRequest& request, const JitPiece& piece);

}  // namespace pmc::code
