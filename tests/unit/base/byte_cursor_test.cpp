// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/byte_cursor.h"

#include <random>
#include <string>

#include "unit/catch.h"

using namespace pmc;
using namespace std::string_view_literals;

TEST_CASE("a cursor reads the numbers that the DWARF standard gives as examples") {
  ByteCursor plain("\x02\x7f\x80\x01\x81\x01\xb9\x64"sv);
  for (const std::uint64_t expected : {2, 127, 128, 129, 12857}) CHECK(plain.take_uleb() == expected);
  ByteCursor with_sign("\x02\x7e\xff\x00\x81\x7f\x80\x01\x80\x7f\xff\x7e"sv);
  for (const std::int64_t expected : {2, -2, 127, -127, 128, -128, -129})
    CHECK(with_sign.take_sleb() == expected);
  CHECK((plain.ok() && plain.at_end() && with_sign.ok() && with_sign.at_end()));
}

TEST_CASE("a cursor reads back signed numbers of every width") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::int64_t value = static_cast<std::int64_t>(random()) >> (round % 64);
    std::string bytes;
    std::int64_t rest = value;
    for (; rest < -64 || rest > 63; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
    bytes += static_cast<char>(rest & 0x7f);
    REQUIRE(ByteCursor(bytes).take_sleb() == value);
  }
}

TEST_CASE("a cursor that has passed its end gives nothing more") {
  ByteCursor cursor("ab\0\x01\x02\x03\x04\x05"sv);
  CHECK(cursor.take_c_string() == "ab");
  CHECK(cursor.take<std::uint16_t>() == 0x0201);
  CHECK(cursor.ok());
  CHECK(cursor.take<std::uint32_t>() == 0);
  CHECK(cursor.take_byte() == 0);
  CHECK_FALSE(cursor.ok());
  const std::string endless(11, '\x80');
  for (const std::string_view bad : {""sv, "\x80"sv, std::string_view(endless)}) {
    ByteCursor number(bad);
    CHECK(number.take_sleb() == 0);
    CHECK_FALSE(number.ok());
  }
}
