// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/model/error.h"
#include "events/catalogue.h"
#include "events/metrics.h"
#include "unit/catch.h"
#include "unit/events/machines.h"

namespace machines {
namespace {

using pmc::events::Driver;
using Precision = pmc::Encoding::Precision;

constexpr unsigned kSkylakeServer = 0x55;
constexpr unsigned kSapphireRapids = 0x8f;

Description zen_with_ibs() {
  Description machine = amd(0x17, 0x31);
  machine.ibs_op_type = 11;
  machine.ibs_fetch_type = 10;
  return machine;
}

std::string refusal(const Description& machine, const pmc::events::Request& request,
                    Driver driver = Driver::perf, bool has_records = true) {
  Kernel kernel;
  kernel.has_records = has_records;
  return message_of<pmc::Error>([&] { plan_on(machine, request, kernel, driver); });
}

}  // namespace

TEST_CASE("perf's spellings of precision are one event, beside the plain one") {
  const auto plan = plan_on(intel(kSkylakeServer), "cycles,cycles:p,cycles:ppp,cycles:P,stores:pu,loads:pp");
  CHECK(names_of(plan.events) == "cycles,cycles:p,stores:up,mem-loads");
  CHECK_FALSE(plan.events[0].precise());
  CHECK(plan.events[2].precision() == Precision::pebs);
  CHECK_FALSE(plan.events[2].kernel);
}

TEST_CASE("only Golden Cove times loads in a group, which the module cannot open") {
  CHECK(plan_on(intel(kSkylakeServer), "mem-loads").events[0].encodings[0].leader_config == 0);
  const auto encodings = plan_on(hybrid(0x97), "mem-loads").events[0].encodings;
  // The codes of mem-loads and mem-loads-aux in Linux's sysfs.
  CHECK(std::tuple(encodings.at(0).perf_config, encodings[0].leader_config) == std::tuple(0x01cdU, 0x8203U));
  CHECK(std::tuple(encodings.at(1).perf_config, encodings[1].leader_config) == std::tuple(0x05d0U, 0U));
  CHECK(encodings[1].perf_config1 == 3);
  CHECK(refusal(intel(kSapphireRapids), {{"mem-loads"}}, Driver::kernel).find("--source perf") !=
        std::string::npos);
  CHECK(refusal(intel(kSkylakeServer), {{"mem-loads"}}, Driver::kernel) == "nothing was thrown");
}

TEST_CASE("an IBS unit takes no counter, and serves one event at a time") {
  Kernel kernel(1, 0);
  const auto plan = plan_on(zen_with_ibs(), {{"instructions,ibs_op/period=1000/,ibs-fetch"}}, kernel);
  CHECK(plan.groups == 1);
  CHECK(event_of(plan, "ibs-op").period == 992);
  CHECK(event_of(plan, "ibs-fetch").encodings[0].perf_type == 10);
  CHECK(plan_on(zen_with_ibs(), "ibs-op,cycles:p").groups == 2);
}

TEST_CASE("what a machine lacks is refused in one line, and nothing stands in") {
  const Description skylake = intel(kSkylakeServer);
  CHECK(refusal(skylake, {{"ibs-op"}})
            .starts_with("cannot count ibs-op: this machine does not offer AMD's IBS"));
  CHECK(refusal(zen_with_ibs(), {{"stores:p"}}).find("only cycles:p, ibs-op and ibs-fetch") !=
        std::string::npos);
  CHECK(refusal(skylake, {{"icache-miss:p"}}).find("no precise form") != std::string::npos);
  CHECK(refusal(skylake, {{"page-faults:p"}}).find("only hardware events") != std::string::npos);
  CHECK(refusal(skylake, {{"cycles:p"}}, Driver::perf, false).find("does not offer PEBS") !=
        std::string::npos);
  CHECK(refusal(skylake, {.events = {"cycles:p"}, .purpose = pmc::events::Purpose::count})
            .find("are for record") != std::string::npos);
  CHECK(refusal(skylake, {.branches = true}, Driver::perf, false) ==
        "cannot take branch records: this machine does not offer last-branch records (LBR); leave out "
        "--branches");
  CHECK(refusal(skylake, {.events = {"cpu-clock"}, .branches = true}).find("such as cycles") !=
        std::string::npos);
}

TEST_CASE("branches go with the events that can carry them") {
  Kernel kernel;
  const auto plan =
      plan_on(intel(kSkylakeServer), {.events = {"page-faults,cycles"}, .branches = true}, kernel);
  CHECK(std::pair(plan.events[0].branches, plan.events[1].branches) == std::pair(false, true));
}

TEST_CASE("a precise event feeds the metrics of its mode") {
  const std::vector<pmc::events::Rate> rates{
      {"cycles:p", 6}, {"instructions", 3}, {"cycles:up", 5}, {"instructions:u", 1}};
  const auto metrics = pmc::events::derive_metrics(rates).values;
  REQUIRE(names_of(metrics) == "cpi,cpi:u");
  CHECK(std::pair(metrics[0].value, metrics[1].value) == std::pair(2.0, 5.0));
}

}  // namespace machines
