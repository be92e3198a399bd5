// SPDX-License-Identifier: GPL-2.0-or-later
// Java's names and compressed numbers. Python's tables of lines are held to Python in tests/system.
#include <random>

#include "code/runtimes/hotspot/hotspot.h"
#include "unit/catch.h"

namespace pmc::runtimes::hotspot {
namespace {

/// By the definition of UNSIGNED5: a byte from 192 on is followed by another, which weighs 64 times as much.
void put_number(std::string& bytes, std::uint32_t value, unsigned excluded) {
  const unsigned low_values = 192 - excluded;
  for (int count = 1; count < 5 && value >= low_values; ++count, value /= 64) {
    value -= low_values;
    bytes += static_cast<char>(192 + value % 64);
  }
  bytes += static_cast<char>(value + excluded);
}

}  // namespace

TEST_CASE("a method is named as in its source") {
  CHECK(method_name("shop/Cart", "total", "(I[Ljava/lang/String;)J") == "shop.Cart.total(int, String[])");
  CHECK(method_name("Main", "<init>", "()V") == "Main.<init>()");
  CHECK(method_name("a/B$C", "f", "([[DZLTop;La/Map$Entry;)V") ==
        "a.B$C.f(double[][], boolean, Top, Map$Entry)");
  CHECK(method_name("a/B$$Lambda+0x00007f1c2c001000", "run", "()V") == "a.B$$Lambda.run()");
  CHECK(method_name("a/B$$Lambda$7/0x0000000800c01000", "run", "()V") == "a.B$$Lambda$7.run()");
}

TEST_CASE("compressed numbers of every length are read, with and without bytes of 0") {
  const unsigned version = GENERATE(17, 21);
  std::mt19937 random(version);
  std::vector<std::uint32_t> numbers{0, 190, 191, 192, UINT32_MAX};
  for (int count = 0; count < 2000; ++count) numbers.push_back(random() >> (random() % 32));
  std::string bytes;
  for (const std::uint32_t number : numbers) put_number(bytes, number, version >= 20 ? 1 : 0);
  MemoryCopy memory(4096, std::as_bytes(std::span(bytes)));
  CompressedStream stream(memory, 4096, version);
  for (const std::uint32_t number : numbers) REQUIRE(stream.take() == number);
}

TEST_CASE("a table of lines may step backwards") {
  // Line 300 at 0, two lines on at 9, and five back at 4. A signed number has its sign in its lowest bit.
  std::string bytes = "\xFF";
  put_number(bytes, 0, 0);
  put_number(bytes, 600, 0);
  bytes += {9 << 3 | 2, '\xFF', 9, 9, 0};
  MemoryCopy memory(0, std::as_bytes(std::span(bytes)));
  CHECK(decode_lines({memory, 0, 17}) == std::vector<LineRow>{{0, 300}, {4, 297}, {9, 302}});
}

}  // namespace pmc::runtimes::hotspot
