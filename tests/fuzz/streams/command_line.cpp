// SPDX-License-Identifier: GPL-2.0-or-later
// The input is a process's command line, as /proc gives it.
#include <vector>

#include "base/text/fields.h"
#include "collect/process/script.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::vector<std::string> words;
  for (std::string_view rest(reinterpret_cast<const char*>(data), size); !rest.empty();)
    words.emplace_back(pmc::text::take_until(rest, '\0'));
  const std::string script = pmc::process::script_in(words);
  // What follows the script never matters.
  words.emplace_back("secret");
  if (!script.empty() && pmc::process::script_in(words) != script) __builtin_trap();
  return 0;
}
