// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/late_names.h"

#include <algorithm>

namespace pmc {

bool LateNames::expect(const std::shared_ptr<NamedCode>& code, const Function& function, Nanos from,
                       Nanos to) {
  auto& functions = waiting_[code];
  if (functions.size() >= kMostWaiting && !functions.contains(function.start)) return false;
  // A late name must hold for all the time in which its code was sampled.
  Waiting& waiting = functions.try_emplace(function.start, Waiting{function.size, from, to}).first->second;
  waiting.from = std::min(waiting.from, from);
  waiting.to = std::max(waiting.to, to);
  return true;
}

void LateNames::refresh() {
  for (const auto& [code, functions] : waiting_) code->refresh();
}

void LateNames::collect(code::Symbolizer& symbolizer, FrameWriter& writer,
                        std::vector<Function>& late_names) {
  for (auto entry = waiting_.begin(); entry != waiting_.end();) {
    auto& [code, functions] = *entry;
    const bool last_chance = !code->expects_names;
    if (code->has_late_names) {
      std::vector<code::Lookup> lookups;
      for (const auto& [start, waiting] : functions) lookups.push_back({start, waiting.from, waiting.to});
      const code::Names names = symbolizer.name(code->id, lookups);
      const Module module = code->module(names.unnamed_reason);
      for (std::size_t i = 0; i < lookups.size(); ++i) {
        if (names.indices[i] == code::Names::kAbsent) continue;
        const std::uint64_t start = lookups[i].offset;
        const std::uint64_t size = functions.extract(start).mapped().size;
        const Function* found = names.of(i);
        if (found == nullptr || !found->named) continue;
        // A stored function keeps its bounds. Where bounds tell functions apart, the parts of one would seem
        // to be namesakes, so those are left for a query to name.
        if (!traits_of(module.kind).lasting_offsets || (found->start == start && found->size == size))
          late_names.push_back({writer.add(module), start, size, found->name});
      }
    }
    entry = last_chance || functions.empty() ? waiting_.erase(entry) : std::next(entry);
  }
}

}  // namespace pmc
