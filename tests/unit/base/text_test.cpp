// SPDX-License-Identifier: GPL-2.0-or-later
#include <random>
#include <set>

#include "base/model/error.h"
#include "base/os/cpus.h"
#include "base/text/escape.h"
#include "base/text/quantity.h"
#include "base/text/suggest.h"
#include "unit/catch.h"

namespace pmc::text {

TEST_CASE("durations read as people type them") {
  CHECK(parse_duration("10s") == 10 * kSecond);
  CHECK(parse_duration("10") == 10 * kSecond);
  CHECK(parse_duration(" 1.5 H ") == 90 * kMinute);
  CHECK(parse_duration("1h 30m") == 90 * kMinute);
  CHECK(parse_duration("250ms") == 250 * kMillisecond);
  CHECK(parse_duration("2 days") == 2 * kDay);
  for (const char* bad : {"", "s", "-1s", "10 parsecs", "1h30", "1,5s", "1 5s", "1e30s", "nan"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_duration(bad), UsageError);
  }
}

TEST_CASE("counts and sizes take suffixes") {
  CHECK(parse_count("2.5M") == 2'500'000);
  CHECK(parse_count("1e6") == 1'000'000);
  CHECK(parse_count("1_000") == 1000);
  CHECK(parse_count("0x10") == 16);
  CHECK(parse_count("4611686018427387905") == 4611686018427387905U);
  CHECK(parse_size("1GiB") == 1U << 30U);
  CHECK(parse_size("500 MB") == 500'000'000);
  for (const char* bad : {"", "1.5", "-3", "1,000", "0x", "12x", "1e19"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_count(bad), UsageError);
  }
}

TEST_CASE("a slip of the finger gets the name that was meant") {
  const std::vector<std::string> known{"cycles", "dcache-miss", "icache-miss", "libc.so.6"};
  CHECK(nearest("cylces", known) == std::vector<std::string>{"cycles"});
  CHECK(nearest("DCACHE_MISS", known).front() == "dcache-miss");
  CHECK(suggestion("libc", known, "none") == "did you mean libc.so.6?");
  CHECK(suggestion("banana", known, "none") == "none");
}

TEST_CASE("odd names stay text") {
  CHECK(printable_json("{\n\"a\x7f\": \"\xc2\x9b\xe2\x80\xae\xc3\xa9\xff\"}") ==
        "{\n\"a\\u007f\": \"\\u009b\\u202e\xc3\xa9\\\\xff\"}");
  CHECK(printable("a\x1b[2Jb\n") == "a\\x1b[2Jb\\x0a");
  CHECK(valid_utf8("caf\xc3\xa9\n") == "caf\xc3\xa9\n");
  CHECK(valid_utf8("caf\xc3") == "caf\\xc3");
  CHECK(valid_utf8("\xc0\xaf\xed\xa0\x80") == "\\xc0\\xaf\\xed\\xa0\\x80");
  CHECK(csv_field("=1+1") == "'=1+1");
  CHECK(csv_field("say \"a,b\"") == "\"say \"\"a,b\"\"\"");
}

TEST_CASE("any set of CPUs survives its list") {
  std::mt19937 random(1);  // NOLINT(cert-msc*)
  for (int round = 0; round < 200; ++round) {
    std::set<unsigned> chosen;
    for (unsigned left = 1 + random() % 20; left > 0; --left) chosen.insert(random() % 32);
    const std::vector<unsigned> cpus(chosen.begin(), chosen.end());
    REQUIRE(os::parse_cpu_list(os::format_cpu_list(cpus)) == cpus);
  }
  CHECK(os::format_cpu_list({0, 2, 3, 4}) == "0,2-4");
  for (const char* bad : {"", "1,", "3-1", "a", "0-99999"}) CHECK_FALSE(os::parse_cpu_list(bad));
}

}  // namespace pmc::text
