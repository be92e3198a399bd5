// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/json_string.h"

#include <fmt/core.h>

#include "base/text/escape.h"

namespace pmc::text {

std::string json_string(std::string_view bytes) {
  std::string quoted = "\"";
  for (const char c : valid_utf8(bytes)) {
    if (c == '<' || static_cast<unsigned char>(c) < ' ') {
      quoted += fmt::format("\\u{:04x}", static_cast<unsigned>(c));
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += c;
    }
  }
  return printable_json(quoted + '"');
}

}  // namespace pmc::text
