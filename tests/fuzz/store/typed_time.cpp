// SPDX-License-Identifier: GPL-2.0-or-later
// Any two texts are a range that runs forward, or a usage error.
#include <cstdlib>

#include "base/model/error.h"
#include "query/time/moment.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  const std::size_t split = text.find('|');
  try {
    const pmc::query::Range range = pmc::query::parse_range(
        text.substr(0, split), split == std::string::npos ? "" : text.substr(split + 1),
        1'798'070'400 * pmc::kSecond, [](const std::string&) {
          return std::vector<pmc::WallTime>{1, 2};
        });
    if (range.since >= range.until) std::abort();
  } catch (const pmc::UsageError&) {
    return 0;
  }
  return 0;
}
