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
constexpr unsigned kWholeHit = 0;

/// The test that a key belongs to: that of its only trait, or kWholeHit.
unsigned test_of(const Key& key) {
  const bool of_name = std::has_single_bit(key.traits) &&
                       (key.traits & (kRunTrait | kOwnerTrait | kModuleTrait | kCodeTrait)) != 0;
  return of_name ? key.traits : kWholeHit;
}

unsigned traits_of_whole_hits(Keys keys) {
  std::erase_if(keys, [](const Key* key) { return test_of(*key) != kWholeHit; });
  return traits_of(keys);
}

bool matches_label(const std::string& pattern, const Key& key, const Subject& subject,
                   const std::string& label) {
  if (pattern == label) return true;
  if (key.filter.matches != nullptr ? key.filter.matches(pattern, subject)
                                    : text::matches_pattern(pattern, label))
    return true;
  // Reports add a tag to the names that several functions of a build have.
  if (!names_function(key) || pattern.find(" [") == std::string::npos) return false;
  const Code& code = *subject.hit.code;
  return label.starts_with(code.name) &&
         pattern == name_with_start(code.name, code.start) + label.substr(code.name.size());
}

/// Numbers and choices are checked as they are parsed, so they are never misspelt.
bool takes_names(const Key& key) {
  return key.filter.placeholder != "LIST" && key.filter.choices.empty();
}

bool asks_for_idle(const Filter& filter) {
  return std::ranges::any_of(filter.patterns, [](const auto& entry) {
    return std::ranges::any_of(entry.second, [](const std::string& pattern) {
      return pattern == kIdleName || pattern == "idle" || pattern == "0";
    });
  });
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
      traits_(traits_of(keys_of(filter))),
      hit_traits_(traits_of_whole_hits(keys_of(filter))),
      cache_(hit_traits_, filter.bucket) {
  for (const Key* key : keys_of(filter)) {
    const std::vector<std::string>& patterns = filter.patterns.at(std::string(key->name));
    conditions_.push_back({key, patterns});
    if (takes_names(*key)) conditions_.back().unmatched = patterns;
  }
}

bool Matcher::test(unsigned trait, const Subject& subject) {
  bool passed = true;
  for (Condition& condition : conditions_) {
    if (test_of(*condition.key) != trait) continue;
    const std::string label = label_text(label_of(*condition.key, subject));
    const auto matches = [&](const std::string& pattern) {
      return matches_label(pattern, *condition.key, subject, label);
    };
    passed = std::ranges::any_of(condition.patterns, matches) && passed;
    std::erase_if(condition.unmatched, matches);
    if (!condition.unmatched.empty()) condition.labels.emplace(without_parameters(label));
  }
  return passed;
}

bool Matcher::test_hit(const Hit& hit) {
  return cache_.find(hit, [this](const Subject& subject) { return test(kWholeHit, subject) ? 1U : 0U; }) != 0;
}

void Matcher::warn_of_unmatched(Overview& overview) const {
  // If an owner is missing, then its code was never looked at.
  const bool lacks_owner = std::ranges::any_of(conditions_, [](const Condition& condition) {
    return condition.key->traits == kOwnerTrait && !condition.unmatched.empty();
  });
  for (const auto& [key, patterns, unmatched, labels] : conditions_) {
    if (labels.empty() || (lacks_owner && (key->traits & kCodeTrait) != 0)) continue;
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
  const bool idle = any(&EventOverview::idle) && asks_for_idle(filter_);
  overview.warnings.push_back("no sample matches " + describe(filter_) +
                              (idle ? std::string("; ") + kIdleRemedy : ""));
}

}  // namespace pmc::query
