// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/name_length.h"

#include "base/text/escape.h"
#include "unit/catch.h"

namespace pmc::text {

TEST_CASE("a name is cut only beyond the greatest length, visibly, and apart from others") {
  const std::string longest(kMaxNameLength, 'x');
  CHECK(cut_name(longest) == longest);
  const std::string cut = cut_name(longest + "a");
  CHECK(cut.size() == kMaxNameLength);
  CHECK(cut.find("...[cut ") == kMaxNameLength - 25);
  CHECK(cut != cut_name(longest + "b"));
  CHECK(cut_name(cut) == cut);
  CHECK(cut_name(std::string(9000, '\x80')).size() <= kMaxNameLength);
}

TEST_CASE("a cut name keeps whole characters") {
  for (std::size_t shift = 0; shift < 4; ++shift) {
    std::string name(shift, 'x');
    while (name.size() <= kMaxNameLength) name += "\U0001F600";
    const std::string cut = cut_name(name);
    CHECK(cut.size() <= kMaxNameLength);
    CHECK(valid_utf8(cut) == cut);
  }
}

}  // namespace pmc::text
