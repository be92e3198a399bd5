// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/late_names.h"

namespace pmc {

void LateNames::expect(const std::shared_ptr<NamedCode>& code, const Function& function) {
  auto& sizes = waiting_[code].sizes;
  if (sizes.size() >= (functions_ < kMostInAll ? kMostForAFile : kAssured)) return;
  if (sizes.try_emplace(function.start, function.size).second) ++functions_;
}

void LateNames::collect(code::Symbolizer& symbolizer, FrameWriter& writer,
                        std::vector<Function>& late_names) {
  // Names that take long to demangle are absent at first.
  constexpr unsigned kMostAttempts = 3;
  for (auto entry = waiting_.begin(); entry != waiting_.end();) {
    const std::shared_ptr<NamedCode>& code = entry->first;
    auto& [sizes, attempts] = entry->second;
    functions_ -= sizes.size();
    bool over = !code->expects_names;
    if (code->has_late_names) {
      std::vector<code::Lookup> lookups;
      for (const auto& [start, size] : sizes) lookups.push_back({start});
      const code::Names names = symbolizer.name(code->id, lookups);
      const Module module = code->module(names.unnamed_reason);
      for (std::size_t i = 0; i < lookups.size(); ++i) {
        const Function* found = names.of(i);
        if (found == nullptr) continue;
        const std::uint64_t start = lookups[i].offset;
        const std::uint64_t size = sizes.extract(start).mapped();
        // A stored function keeps its bounds. The parts of one would seem to be namesakes, so those are left
        // for a query to name.
        if (found->named && found->start == start && found->size == size)
          late_names.push_back({writer.add(module), start, size, found->name});
      }
      over = ++attempts == kMostAttempts;
    }
    if (!over) functions_ += sizes.size();
    entry = over || sizes.empty() ? waiting_.erase(entry) : std::next(entry);
  }
}

}  // namespace pmc
