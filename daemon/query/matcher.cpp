// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/matcher.h"

#include <fmt/core.h>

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

/// The test that a key belongs to: that of its only field, or kWholeHit.
unsigned test_of(const Key& key) {
  const bool of_name = std::has_single_bit(key.fields) &&
                       (key.fields & (kRunField | kOwnerField | kModuleField | kCodeField)) != 0;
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
  std::erase_if(keys, [&](const Key* key) { return !filter.patterns.contains(std::string(key->name)); });
  return keys;
}

std::string describe(const Filter& filter) {
  std::string words;
  for (const Key* key : keys_of(filter)) {
    for (const std::string& pattern : filter.patterns.at(std::string(key->name)))
      words += fmt::format("{}--{} {}", words.empty() ? "" : " ", key->name, pattern);
  }
  return words;
}

Matcher::Matcher(const Filter& filter)
    : filter_(filter),
      fields_(fields_of(keys_of(filter))),
      verdicts_(keys_of_whole_hits(filter), filter.bucket, [this](const LabelInput& input, auto& labels) {
        labels = {Label(test(kWholeHit, input) ? 1 : 0)};
      }) {
  for (const Key* key : keys_of(filter)) {
    const std::vector<std::string>& patterns = filter.patterns.at(std::string(key->name));
    conditions_.push_back({key, patterns});
    // Numbers and choices are checked as they are parsed, so they are never misspelt.
    if (key->placeholder != "LIST" && !key->has_choices()) conditions_.back().unmatched = patterns;
    tests_hits_ = tests_hits_ || test_of(*key) == kWholeHit;
    for (const char* label : {kIdleName, "idle", "0"})
      asks_for_idle_ |= std::ranges::count(patterns, label) > 0;
  }
}

bool Matcher::test(unsigned field, const LabelInput& input) {
  bool passed = true;
  for (Condition& condition : conditions_) {
    if (test_of(*condition.key) != field) continue;
    const std::string label = label_text(label_of(*condition.key, input));
    const auto matches = [&](const std::string& pattern) {
      return matches_label(pattern, *condition.key, input, label);
    };
    passed = std::ranges::any_of(condition.patterns, matches) && passed;
    std::erase_if(condition.unmatched, matches);
    if (condition.unmatched.empty() || (label_room_ == 0 && !condition.labels.empty())) continue;
    if (condition.labels.emplace(without_parameters(label)).second)
      label_room_ -= std::min(label_room_, kLabelOverhead + label.size());
  }
  return passed;
}

void Matcher::warn_of_unmatched(Overview& overview) const {
  // If an owner is missing, then its code was never looked at.
  const bool lacks_owner = std::ranges::any_of(conditions_, [](const Condition& condition) {
    return condition.key->fields == kOwnerField && !condition.unmatched.empty();
  });
  for (const auto& [key, patterns, unmatched, labels] : conditions_) {
    if (labels.empty() || (lacks_owner && (key->fields & kCodeField) != 0)) continue;
    for (const std::string& pattern : unmatched) {
      const std::string part = fmt::format("{} '{}'", key->name, pattern);
      const std::string remedy = pattern == kIdleName
                                     ? kIdleRemedy
                                     : text::suggestion(pattern, {labels.begin(), labels.end()},
                                                        fmt::format("--by {} lists them", key->name));
      overview.warnings.push_back(overview.unmatched[part] =
                                      fmt::format("no {} has samples here; {}", part, remedy));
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
