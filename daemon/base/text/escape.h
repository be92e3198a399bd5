// SPDX-License-Identifier: GPL-2.0-or-later
// Names come from files and processes that anyone can make. These keep them text.
#pragma once

#include <string>
#include <string_view>

namespace pmc::text {

/// For JSON: bytes that are not well-formed UTF-8 are spelled `\xNN`.
std::string valid_utf8(std::string_view bytes);

/// For terminals: also spells out control characters and those that reorder or break a line.
std::string printable(std::string_view bytes);

/// The same JSON document, safe on a terminal: the characters that printable() spells out, and that
/// JSON lets stand, become `\uXXXX`. Every JSON output goes through this.
std::string printable_json(std::string json);

/// One word of a command line for a POSIX shell, which reads it as these very bytes.
std::string shell_word(std::string_view bytes);

/// One CSV field: printable, quoted where needed, and never a spreadsheet's formula.
std::string csv_field(std::string_view bytes);

}  // namespace pmc::text
