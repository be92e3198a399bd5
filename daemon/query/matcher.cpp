// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/matcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/model/idle.h"
#include "base/text/pattern.h"
#include "base/text/suggest.h"
#include "query/namesakes.h"

namespace pmc::query {
namespace {

constexpr const char* kIdleRemedy = "idle CPUs only count with --idle";
constexpr std::size_t kLabelOverhead = 80;
constexpr unsigned kWholeHit = 0;
constexpr std::uint64_t kUndecidedWorthTelling = 50;  ///< One in so many samples.

/// The test that a key belongs to: that of its only field, or kWholeHit.
unsigned test_of(const Key& key) {
  const bool of_name = std::has_single_bit(key.fields) &&
                       (key.fields & (kRunField | kOwnerField | kModuleField | kCodeField | kTimeField)) != 0;
  if ((key.fields & kStackField) != 0) return kStackField;
  return of_name ? key.fields : kWholeHit;
}

Keys keys_of_whole_hits(const Filter& filter) {
  Keys keys = keys_of(filter);
  std::erase_if(keys, [](const Key* key) { return test_of(*key) != kWholeHit; });
  return keys;
}

bool matches_label(const std::string& pattern, const Key& key, const LabelInput& input,
                   const std::string& label) {
  if (pattern == label) return true;
  if (key.matches != nullptr) return key.matches(pattern, label, input.hit);
  if (!names_function(key) || !label.starts_with(input.hit.code->name))
    return text::matches_pattern(pattern, label);
  // The function's name may lack its parameters, or have the tag that tells it from its namesakes.
  const Code& code = *input.hit.code;
  if (label.size() == code.name.size()) return is_named_by(pattern, code, false);
  const std::string_view rest = std::string_view(label).substr(code.name.size());
  return text::matches_pattern(pattern, label) ||
         (pattern.ends_with(rest) &&
          is_named_by(pattern.substr(0, pattern.size() - rest.size()), code, false));
}

}  // namespace

Keys keys_of(const Filter& filter) {
  Keys keys = filter_keys();
  std::erase_if(keys, [&](const Key* key) {
    return !filter.patterns.contains(key->name) && !filter.excluded.contains(key->name);
  });
  return keys;
}

std::vector<std::string> flags_of(const Filter& filter) {
  std::vector<std::string> words;
  for (const Key* key : keys_of(filter)) {
    const std::string name(key->name);
    for (const std::string& pattern : patterns_of(filter.patterns, name))
      words.insert(words.end(), {"--" + name, pattern});
    for (const std::string& pattern : patterns_of(filter.excluded, name))
      words.insert(words.end(), {"--not", fmt::format("{}={}", name, pattern)});
  }
  if (filter.frames != FrameView::mixed)
    words.insert(words.end(), {"--frames", kFrameViewNames.at(static_cast<std::size_t>(filter.frames))});
  return words;
}

std::string describe(const Filter& filter) {
  return fmt::to_string(fmt::join(flags_of(filter), " "));
}

Matcher::Matcher(const Filter& filter)
    : filter_(filter),
      fields_(fields_of(keys_of(filter))),
      verdicts_(keys_of_whole_hits(filter), filter.bucket, [this](const LabelInput& input, auto& labels) {
        labels = {Label(test(kWholeHit, input) ? 1 : 0)};
      }) {
  for (const Key* key : keys_of(filter)) {
    for (const bool negated : {false, true}) {
      const auto patterns = patterns_of(negated ? filter.excluded : filter.patterns, key->name);
      if (patterns.empty()) continue;
      Condition& added =
          conditions_.emplace_back(Condition{key, negated, {patterns.begin(), patterns.end()}});
      // Numbers and choices are checked as they are parsed, so they are never misspelt.
      if (key->placeholder != "LIST" && !key->has_choices()) added.unmatched = added.patterns;
    }
    tests_hits_ = tests_hits_ || test_of(*key) == kWholeHit;
    for (const char* label : {kIdleName, "idle", "0"})
      asks_for_idle_ |= std::ranges::count(patterns_of(filter.patterns, key->name), label) > 0;
  }
}

bool Matcher::matches(Condition& condition, const LabelInput& input) {
  const std::string label = label_text(label_of(*condition.key, input));
  const auto fits = [&](const std::string& pattern) {
    return matches_label(pattern, *condition.key, input, label);
  };
  std::erase_if(condition.unmatched, fits);
  if (!condition.unmatched.empty() && (label_room_ > 0 || condition.labels.empty()) &&
      condition.labels.emplace(without_parameters(label)).second)
    label_room_ -= std::min(label_room_, kLabelOverhead + label.size());
  return std::ranges::any_of(condition.patterns, fits);
}

bool Matcher::test(unsigned field, const LabelInput& input) {
  bool passed = true;
  for (Condition& condition : conditions_) {
    if (test_of(*condition.key) == field) passed = matches(condition, input) != condition.negated && passed;
  }
  return passed;
}

std::uint8_t Matcher::stack_marks(const Code& code) {
  std::uint8_t marks = 0;
  for (Condition& condition : conditions_) {
    if (test_of(*condition.key) == kStackField &&
        matches(condition, {{.module = code.module, .code = &code}, no_run_}))
      marks |= condition.negated ? kExcludedFrame : kWantedFrame;
  }
  return marks;
}

bool Matcher::passes_stack(std::uint8_t marks, const Amount& amount) {
  stacks_tested_ += amount.samples;
  met_stack_ = met_stack_ || (marks & kNoFrames) == 0;
  if (marks == kUnknownFrames || marks == kNoFrames) stacks_undecided_ += amount.samples;
  return (marks & kExcludedFrame) == 0 && (!wants_frame_ || (marks & kWantedFrame) != 0);
}

void Matcher::warn_of_unknown_frames(Overview& overview) const {
  if (stacks_undecided_ * kUndecidedWorthTelling <= stacks_tested_) return;
  overview.warnings.push_back(
      !met_stack_
          ? "these samples have no call stacks, so 'under' sees only the function that was running; sample "
            "with --stacks unwind"
          : fmt::format("{:.0f}% of the samples lack some callers, and may be under that function unseen",
                        100 * static_cast<double>(stacks_undecided_) / static_cast<double>(stacks_tested_)));
}

void Matcher::warn_of_unmatched(Overview& overview) const {
  // If an owner is missing, then its code was never looked at.
  const bool lacks_owner = std::ranges::any_of(conditions_, [](const Condition& condition) {
    return condition.key->fields == kOwnerField && !condition.negated && !condition.unmatched.empty();
  });
  warn_of_unknown_frames(overview);
  for (const auto& [key, negated, patterns, unmatched, labels] : conditions_) {
    const std::string_view noun = key->name == "under" ? "function" : key->name;
    if (labels.empty() || (lacks_owner && (key->fields & kCodeField) != 0)) continue;
    for (const std::string& pattern : unmatched) {
      const std::string part = fmt::format("{} '{}'", noun, pattern);
      const std::string remedy = pattern == kIdleName
                                     ? kIdleRemedy
                                     : text::suggestion(pattern, {labels.begin(), labels.end()},
                                                        fmt::format("--by {} lists them", noun));
      overview.warnings.push_back(fmt::format("no {} has samples here; {}", part, remedy));
      if (!negated) overview.unmatched[part] = overview.warnings.back();
    }
  }
  const auto any = [&](auto amount) { return std::ranges::any_of(overview.events, has_events, amount); };
  if (conditions_.empty() || overview.windows == 0 || !overview.unmatched.empty() ||
      any(&EventOverview::amount))
    return;
  const bool idle = any(&EventOverview::idle) && asks_for_idle_;
  overview.warnings.push_back("no sample matches " + describe(filter_) +
                              (idle ? std::string("; ") + kIdleRemedy : ""));
}

}  // namespace pmc::query
