// SPDX-License-Identifier: GPL-2.0-or-later
// What passes between the view and the terminal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pmc::top {

struct Size {
  std::size_t width = 0;
  std::size_t height = 0;
};

enum class Style : std::uint8_t { plain, strong, inverse };

struct Line {
  std::string text;  ///< Printable. The terminal cuts or pads it to its width.
  Style style = Style::plain;
};

using Screen = std::vector<Line>;

struct Key {
  enum class Kind : std::uint8_t {
    byte,
    up,
    down,
    left,
    right,
    page_up,
    page_down,
    home,
    end,
    enter,
    escape,
    erase,
    tab
  };
  Kind kind = Kind::byte;
  char byte = 0;
};

}  // namespace pmc::top
