// SPDX-License-Identifier: GPL-2.0-or-later
// Whatever is typed after -e gives a sound plan, or an error that is meant for the user.
#include <cstdlib>

#include "base/model/error.h"
#include "events/probe.h"
#include "events/x86.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  using namespace pmc::events;
  const auto processor = x86::make_processor({.vendor = x86::Vendor::amd, .family = 0x19, .model = 0x11});
  const auto probe = make_counter_probe({Counters{.general = 0x3f}});
  try {
    const Plan made = plan({.events = {std::string(data, size)}}, Driver::msr, *processor, *probe);
    if (made.events.empty() || made.events.size() > kMostEvents) std::abort();
    for (const pmc::Event& event : made.events) {
      const bool one_rate = (event.period == 0) != (event.frequency == 0);
      const bool grouped = event.group == pmc::kEveryGroup || event.group < made.groups;
      if (event.name.empty() || !one_rate || !grouped || !(event.user || event.kernel)) std::abort();
    }
  } catch (const pmc::Error&) {
    return 0;
  }
  return 0;
}
