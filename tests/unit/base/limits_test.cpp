// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/limits.h"

#include "base/model/error.h"
#include "base/text/quantity.h"
#include "unit/catch.h"

namespace pmc::text {

TEST_CASE("how long history is kept has one meaning, or is refused") {
  CHECK(parse_retention("30d") == 30 * kDay);
  CHECK(parse_retention("90 min") == 90 * kMinute);
  CHECK(parse_retention("1h30m") == 90 * kMinute);
  CHECK(parse_retention("4s") == 4 * kSecond);
  CHECK(parse_retention("0s") == 0);
  CHECK(parse_retention("6 Months") == 186 * kDay);
  CHECK(parse_retention("0.5y") == 183 * kDay);
  for (const char* bad :
       {"",      "30",     "0",    "1.5",  "1e3",   "6M",    "6m", "6 m", "6ms",     "6m_s",
        "6m 2d", "1.000d", "1,5d", "1y6m", "6mo 3", "1000y", "y",  "-1d", "30d ago", "forever"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_retention(bad), UsageError);
  }
}

TEST_CASE("the room for history has one meaning, or is refused") {
  CHECK(parse_size_limit("2G") == 2ULL << 30U);
  CHECK(parse_size_limit("1.5 GB") == 1'500'000'000);
  CHECK(parse_size_limit("600000B") == 600'000);
  CHECK(parse_size_limit("5649203") == 5'649'203);
  for (const char* bad : {"", "500", "1000000", "1e6", "1.500MB", "1,500MB", "10%", "1GiB 500MiB"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_size_limit(bad), UsageError);
  }
}

TEST_CASE("a quantity is never pieced together across a blank, nor a thousand taken for one") {
  for (const char* bad : {"1 .5s", "1. 5s", "5 m s"}) CHECK_THROWS_AS(parse_duration(bad), UsageError);
  CHECK_THROWS_AS(parse_count("2.000"), UsageError);
  CHECK(parse_count("2.000k") == 2000);
}

}  // namespace pmc::text
