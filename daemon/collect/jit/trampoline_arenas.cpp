// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/jit/trampoline_arenas.h"

#include <algorithm>

namespace pmc::collect {
namespace {

constexpr std::size_t kMostArenas = 256;
constexpr std::uint64_t kLargestArena = 1U << 20U;
/// A runtime whose first mappings hold other code has no arenas.
constexpr unsigned kMostArenaMisses = 8;

}  // namespace

void TrampolineArenas::expect(code::CodeRange mapping) {
  std::erase_if(arenas_, [&](const auto& arena) {
    return arena.first.start < mapping.start + mapping.size &&
           mapping.start < arena.first.start + arena.first.size;
  });
  if (mapping.size != 0 && mapping.size <= kLargestArena && misses_ < kMostArenaMisses &&
      expected_.size() + arenas_.size() < (arenas_.empty() ? kMostArenaMisses : kMostArenas))
    expected_.push_back(mapping);
}

std::optional<code::CodeRange> TrampolineArenas::next() const {
  return expected_.empty() ? std::nullopt : std::optional(expected_.front());
}

void TrampolineArenas::accept(code::CodeRange mapping, code::Trampolines found) {
  expected_.erase(expected_.begin());
  if (found.rules.empty()) {
    ++misses_;
  } else {
    arenas_.emplace_back(mapping, std::move(found));
  }
}

std::optional<pmcs_unwind_rule> TrampolineArenas::rule_at(std::uint64_t address) const {
  std::optional<pmcs_unwind_rule> rule;
  for (const auto& [mapping, copies] : arenas_) {
    if (address - mapping.start >= mapping.size) continue;
    for (const code::JitRule& each : copies.rules) {
      if (each.offset <= (address - mapping.start) % copies.stride) rule = each.rule;
    }
  }
  return rule;
}

}  // namespace pmc::collect
