// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/ocaml_names.h"

#include "base/text/fields.h"

namespace pmc::symbols {

// A sign in an operator's name is `$` and two digits. Where `$` itself divides the names, it is `$$` and two.
std::string demangle_ocaml(std::string_view symbol) {
  symbol.remove_prefix(std::string_view("caml").size());
  const std::size_t first_dollar = symbol.find('$');
  const std::string_view before = symbol.substr(0, first_dollar);
  const bool dollar_divides = !before.ends_with("__") && before.find('.') == std::string_view::npos &&
                              first_dollar + 1 < symbol.size() && symbol[first_dollar + 1] > '9';
  const std::string_view escape = dollar_divides || symbol.find("$$") != std::string_view::npos ? "$$" : "$";
  std::string name;
  while (!symbol.empty()) {
    const std::string_view digits = symbol.starts_with(escape) ? symbol.substr(escape.size(), 2) : "";
    std::size_t taken = 1;
    if (digits.size() == 2 && digits.find_first_not_of("0123456789abcdef") == std::string_view::npos &&
        digits != "00") {
      name += static_cast<char>(text::number_in(digits, 16));
      taken = escape.size() + 2;
    } else if (symbol.starts_with("__") || symbol.starts_with('$')) {
      name += '.';
      taken = symbol.starts_with('$') ? 1 : 2;
    } else {
      name += symbol.front();
    }
    symbol.remove_prefix(taken);
  }
  return name;
}

}  // namespace pmc::symbols
