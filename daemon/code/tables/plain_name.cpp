// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/plain_name.h"

namespace pmc::symbols {

std::string plain_name(std::string symbol) {
  // A version is `@@NAME_1.2` or `@NAME_1.2`; any other `@` belongs to the name.
  const std::size_t at = symbol.find('@');
  if (at != std::string::npos && at > 0 && at + 1 < symbol.size() &&
      (symbol[at + 1] == '@' || (symbol[at + 1] >= 'A' && symbol[at + 1] <= 'Z'))) {
    symbol.resize(at);
  }
  if (is_mangled(symbol)) return symbol;

  // Go's linker marks assembly with .abi0, and writes the dots in a package's last element as %2e.
  if (symbol.ends_with(".abi0")) symbol.resize(symbol.size() - 5);
  std::string name;
  std::size_t done = 0;
  for (std::size_t dot = 0; (dot = symbol.find("%2e", done)) != std::string::npos; done = dot + 3)
    name.append(symbol, done, dot - done).push_back('.');
  return done == 0 ? symbol : name.append(symbol, done);
}

}  // namespace pmc::symbols
