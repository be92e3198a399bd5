// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/stat/result.h"
#include "unit/catch.h"

using namespace pmc;
using namespace pmc::counting;

namespace {

bool holds(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

Readings at(Nanos time, std::uint64_t count) {
  return {time, {{count, time, time}}};
}

}  // namespace

TEST_CASE("a count is exact unless its event missed some time") {
  CHECK(Reading{UINT64_MAX - 1, 5, 5}.total() == UINT64_MAX - 1);
  CHECK(Reading{0, 0, 0}.total() == 0U);
  CHECK(Reading{1ULL << 60, 3 * kDay, kDay}.total() == 3ULL << 60);
  CHECK_FALSE(Reading{0, 5, 0}.total());
}

TEST_CASE("regions run from a begin to the next end, and add up") {
  Regions regions(1);
  regions.end(at(1, 5));
  regions.begin(at(2, 10));
  regions.begin(at(3, 15));
  regions.end(at(4, 30));
  regions.end(at(5, 90));
  regions.begin(at(7, 100));
  const Readings total = regions.total(at(8, 103));
  CHECK(total.events[0].count == 23);
  CHECK(total.duration == 3);
  CHECK((regions.begun() == 2 && regions.inside()));
}

TEST_CASE("every format marks what is scaled, and gives no zero for what was not counted") {
  const events::Plan plan{
      .events = {{.name = "cycles"}, {.name = "instructions"}, {.name = "branches"}, {.name = "=a,b"}}};
  const Stretch stretch{
      .end = 2 * kSecond,
      .readings = {2 * kSecond,
                   {{1'000'000, 100, 25}, {2'000'000, 100, 100}, {500'000, 100, 100}, {0, 100, 0}}}};
  const Result result = make_result(plan, "prog\x1b", stretch);

  const std::string text = stat_text(result);
  CHECK(text.starts_with("Counted prog\\x1b for 2.0 s:"));
  CHECK(holds(text, "4,000,000  cycles               2.000 M/s  scaled from 25.0%\n"));
  CHECK(holds(text, "2,000,000  instructions         1.000 M/s\n"));
  CHECK(holds(text, "not counted  =a,b"));
  CHECK(holds(text, "2.00  cycles per instruction, scaled\n"));
  CHECK(holds(text, "25.0%  share of branches\n"));

  const std::string csv = stat_csv(result, true);
  CHECK(holds(csv, ",event,cycles,count,4000000,2000000.000,true,0.2500\n"));
  CHECK(holds(csv, "=a,b\",count,,,true,0.0000\n"));
  CHECK(holds(csv, ",metric,cpi,,2,,true,\n"));

  const std::string json = stat_json(result);
  CHECK(holds(json, R"("total":4000000,"per_second":2000000.0,"scaled":true,"counted":1000000)"));
  CHECK(holds(json, R"("missing":[{"name":"=a,b","reason":"it never got a counter"}])"));
}
