// SPDX-License-Identifier: GPL-2.0-or-later
// python-lines MINOR: reads lines of "FIRST_LINE HEX_TABLE", and prints each table's rows.
#include <iostream>

#include "code/runtimes/cpython/cpython.h"

int main(int count, char** words) {
  if (count != 2) return 2;
  std::uint32_t first_line = 0;
  for (std::string hex; std::cin >> first_line >> hex; std::cout << '\n') {
    std::string table;
    for (std::size_t at = 1; at < hex.size(); at += 2)
      table += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
    for (const auto [position, line] :
         pmc::runtimes::cpython::decode_lines(table, first_line, std::stoi(words[1])).rows)
      std::cout << position << ':' << line << ' ';
  }
}
