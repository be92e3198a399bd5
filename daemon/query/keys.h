// SPDX-License-Identifier: GPL-2.0-or-later
// What rows can be told apart by, and samples chosen by: the names that --by takes, each also a filter.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "query/hit.h"

namespace pmc::query {

/// One key's value in one row. Nothing stands for what a roll-up has dropped.
using Label = std::variant<std::monostate, std::int64_t, std::string>;

/// The parts of a hit that a key reads, a bit each.
enum HitField : std::uint16_t {
  kModuleField = 1U << 0U,
  kCodeField = 1U << 1U,
  kOffsetField = 1U << 2U,
  kOwnerField = 1U << 3U,
  kPidField = 1U << 4U,
  kThreadField = 1U << 5U,
  kCpuField = 1U << 6U,
  kStateField = 1U << 7U,
  kRunField = 1U << 8U,
  kTimeField = 1U << 9U,
  kLineField = 1U << 10U,  ///< With kOffsetField: the very instruction, and not its bucket.
  kTargetField = 1U << 11U,
  kLevelField = 1U << 12U,
  kDataField = 1U << 13U,
  kStackField = 1U << 14U,  ///< With kCodeField: that of any frame.
  kWaitField = 1U << 15U,   ///< The part of the state that is known of [unsampled] too.
};

/// What a label is made from.
struct LabelInput {
  const Hit& hit;
  const SelectedRun& run;
  WallTime step = 0;         ///< The start of its step of the timeline.
  std::uint64_t bucket = 1;  ///< Addresses are rounded down to this many bytes from their function's start.
};

struct Key {
  std::string_view name;
  unsigned fields = 0;  ///< All that `label` reads: it is called once for each combination of them.
  Label (*label)(const LabelInput&) = nullptr;
  /// A key that comes with it, because its values mean nothing without that one's.
  std::string_view companion;

  // Its filter, for which the defaults will do. A pattern always matches a label that equals it.
  /// "LIST" is for numbers, and "on|off" for a choice. It is empty if a flag of the range has this key's
  /// name.
  std::string_view placeholder = "NAME";
  std::string_view help;  ///< Without it, the help refers to --by.
  /// Without it, a pattern is matched against the label, with `*` for any text.
  bool (*matches)(std::string_view pattern, std::string_view label, const Hit&) = nullptr;
  /// Checks what was typed, and gives the patterns that it stands for. Throws UsageError.
  std::vector<std::string> (*parse)(const std::string& typed) = nullptr;

  [[nodiscard]] bool has_choices() const { return placeholder.find('|') != std::string_view::npos; }
};

using Keys = std::vector<const Key*>;

/// "module, function, ...".
std::string key_list();
/// All keys and `under`, which is only a filter, in the order in which help and reports list filters.
Keys filter_keys();
/// Throws UsageError.
const Key& filter_key_named(std::string_view name);

/// The keys of these names, each once, with their companions. Throws UsageError.
Keys keys_named(const std::vector<std::string>& names);

bool has_key(const Keys& keys, std::string_view name);
unsigned fields_of(const Keys& keys);
Grain grain_for(unsigned fields);
/// What such keys tell apart; at least loads, if `loads` is set. Throws UsageError if that is two things.
Population population_for(unsigned fields, bool loads = false);

/// The key's label, or "[unsampled]" where only a sample could tell it.
Label label_of(const Key& key, const LabelInput& input);

/// Whether the key's labels begin with the name of the hit's function.
bool names_function(const Key& key);
/// Puts `name` in the place of the code's own, in each of those labels.
void rename_function(const Keys& keys, const Code& code, const std::string& name, std::vector<Label>& labels);
std::uint64_t hash_of(std::span<const Label> labels);

/// What tells a module's builds apart: the start of its build ID or content hash.
std::string build_label(const Module& module);

/// The start of the bucket that holds the hit's instruction, from its function's start.
std::uint64_t bucket_in_function(const Hit& hit, std::uint64_t bucket);

std::string label_text(const Label& label);

}  // namespace pmc::query
