// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/jit_rules.h"

#include <algorithm>
#include <cstring>

namespace pmc::code {
namespace {

constexpr std::size_t kMostRuleMemory = 256U << 10U;
constexpr std::uint64_t kLongestStride = 4096;

bool is_same_rule(const JitRule& a, const JitRule& b) {
  return a.offset == b.offset && std::memcmp(&a.rule, &b.rule, sizeof a.rule) == 0;
}

}  // namespace

void JitRules::add(const JitPiece& piece) {
  std::span rules(piece.rules);
  if (rules.empty() && runs_.empty()) return;
  for (std::size_t index = 0; index < piece.entries.size(); ++index) {
    const auto count =
        std::ranges::find_if(rules, [&](const JitRule& rule) { return rule.entry != index; }) - rules.begin();
    add(piece.entries[index], rules.first(count));
    rules = rules.subspan(count);
  }
}

void JitRules::add(const JitEntry& entry, std::span<const JitRule> rules) {
  if (entry.start + entry.size < entry.start) return;
  auto next = runs_.lower_bound(entry.start + entry.size);
  for (; next != runs_.begin(); next = runs_.erase(std::prev(next))) {
    auto& [start, run] = *std::prev(next);
    const std::uint64_t distance = entry.start - start;
    const bool is_copy =
        start <= entry.start && run.size == entry.size && std::ranges::equal(run.rules, rules, is_same_rule);
    if (start <= entry.start && distance >= run.bytes()) {
      if (is_copy && run.count == 1 && distance <= kLongestStride) run.stride = distance;
      if (!is_copy || distance != run.count * run.stride) break;
      ++run.count;
      return;
    }
    // A perf map and a jitdump may both announce it.
    if (is_copy && (distance == 0 || (run.stride != 0 && distance % run.stride == 0))) return;
    memory_ -= run.memory();
  }
  if (rules.empty() || memory_ > kMostRuleMemory) return;
  memory_ += runs_.emplace(entry.start, Run{.size = entry.size, .rules = {rules.begin(), rules.end()}})
                 .first->second.memory();
}

std::optional<pmcs_unwind_rule> JitRules::at(std::uint64_t address) const {
  const auto after = runs_.upper_bound(address);
  if (after == runs_.begin()) return std::nullopt;
  const auto& [start, run] = *std::prev(after);
  const std::uint64_t offset = run.count > 1 ? (address - start) % run.stride : address - start;
  if (address - start >= run.bytes() || offset >= run.size) return std::nullopt;
  std::optional<pmcs_unwind_rule> found;
  for (const JitRule& each : run.rules) {
    if (each.offset <= offset) found = each.rule;
  }
  return found;
}

}  // namespace pmc::code
