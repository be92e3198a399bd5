// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/waits.h"

#include "base/model/wait.h"
#include "events/names.h"

namespace pmc::query {

bool holds_waits(std::string_view event) {
  return event == kOffCpuEvent || event == events::kWallPreset;
}

bool surveys_machine(const Filter& filter, const Run& run) {
  const auto is_range = [](const auto& patterns) { return patterns.first == "time"; };
  return filter.for_people && std::ranges::all_of(filter.patterns, is_range) &&
         std::ranges::all_of(filter.excluded, is_range) && run.scope.starts_with("the whole machine");
}

bool folds_idle_threads(const Filter& filter, const Run& run) {
  return !filter.all_waits && surveys_machine(filter, run);
}

Keys keys_for_waits(const std::vector<std::string>& by, const std::vector<std::string>& own,
                    bool stalls_first) {
  if (!own.empty()) return keys_named(own);
  Keys keys = keys_named(by);
  if (!stalls_first || has_key(keys, kWaitKey) || has_key(keys, "time") ||
      population_for(fields_of(keys)) != Population::samples)
    return {};
  keys.insert(keys.begin(), &filter_key_named(kWaitKey));
  return keys;
}

bool names_stall(std::string_view reason) {
  const auto* const name = std::ranges::find(kWaitNames, reason);
  return name != kWaitNames.end() && is_stall(static_cast<Wait>(name - kWaitNames.begin()));
}

bool is_row_of_stall(const Keys& keys, const std::vector<Label>& labels) {
  const auto key = std::ranges::find(keys, kWaitKey, &Key::name);
  return key != keys.end() && names_stall(label_text(labels[key - keys.begin()]));
}

}  // namespace pmc::query
