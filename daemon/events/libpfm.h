// SPDX-License-Identifier: GPL-2.0-or-later
// The events of this very CPU model, by libpfm4's names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pmc::events {

struct ModelEvent {
  std::string description;
  std::uint32_t perf_type = 0;
  std::uint64_t config = 0;
  std::uint64_t config1 = 0;  ///< For a second register, which only the kernel's driver programs.
};

struct ModelName {
  std::string name;
  std::string description;
};

/// Nothing if the cores have no such event. Throws UsageError if they have, but not in that form.
std::optional<ModelEvent> find_model_event(const std::string& name);

std::vector<ModelName> model_event_names();

}  // namespace pmc::events
