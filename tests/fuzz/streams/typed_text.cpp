// SPDX-License-Identifier: GPL-2.0-or-later
// The input is what a user typed, or a name that a process gave itself.
#include <algorithm>

#include "base/model/error.h"
#include "base/os/cpus.h"
#include "base/text/escape.h"
#include "base/text/limits.h"
#include "base/text/quantity.h"

namespace {

template <typename Parser>
void try_parser(Parser parse, std::string_view typed) {
  try {
    parse(typed);
  } catch (const pmc::UsageError&) {
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace text = pmc::text;
  const std::string_view typed(reinterpret_cast<const char*>(data), size);
  try_parser(text::parse_duration, typed);
  try_parser(text::parse_count, typed);
  try_parser(text::parse_size, typed);
  try_parser(text::parse_retention, typed);
  try_parser(text::parse_size_limit, typed);
  pmc::os::parse_cpu_list(typed.substr(0, 64));

  const std::string shown = text::printable(typed);
  const bool has_control =
      std::any_of(shown.begin(), shown.end(), [](unsigned char byte) { return byte < ' '; });
  if (has_control || text::valid_utf8(shown) != shown) __builtin_trap();
  return 0;
}
