// SPDX-License-Identifier: GPL-2.0-or-later
// Events on made-up arm64 machines. The numbers are those of Linux's arm_pmuv3.h.
#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "events/arm64.h"
#include "events/plan.h"
#include "events/probe.h"
#include "unit/catch.h"

namespace {

namespace events = pmc::events;

/// The part of sysfs that describes CPUs and their PMUs.
class Sysfs {
 public:
  explicit Sysfs(const std::string& online) { write("devices/system/cpu/online", online); }
  Sysfs(const Sysfs&) = delete;
  Sysfs& operator=(const Sysfs&) = delete;
  ~Sysfs() { std::filesystem::remove_all(root_); }

  void add_pmu(const std::string& name, unsigned type, unsigned first_cpu, unsigned part,
               std::initializer_list<unsigned> listed, unsigned implementer = 0x41) {
    const std::string folder = "bus/event_source/devices/" + name;
    write(folder + "/type", std::to_string(type));
    write(folder + "/cpus", fmt::format("{}-{}", first_cpu, first_cpu + 1));
    for (const unsigned number : listed)
      write(fmt::format("{}/events/e{}", folder, number), fmt::format("event={:#06x}", number));
    write(fmt::format("devices/system/cpu/cpu{}/regs/identification/midr_el1", first_cpu),
          fmt::format("0x00000000{:02x}2f{:03x}1", implementer, part));
  }

  [[nodiscard]] std::unique_ptr<events::Processor> processor() const {
    return events::arm64::make_processor(events::arm64::read_description(root_));
  }

  /// Adding cycles keeps the plan from being empty.
  [[nodiscard]] events::Plan plan(const std::string& names,
                                  events::Driver driver = events::Driver::perf) const {
    struct TakesAnything : events::Probe {
      int try_open(const pmc::Event& /*event*/, const pmc::Encoding& /*encoding*/) override { return 0; }
      bool fit(const std::vector<pmc::Encoding>& /*encodings*/) override { return true; }
    } kernel;
    return events::plan({.events = {names, "cycles"}}, driver, *processor(), kernel);
  }

 private:
  void write(const std::string& path, const std::string& line) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << line << '\n';
  }

  std::filesystem::path root_ = std::filesystem::temp_directory_path() / fmt::format("sysfs-{}", getpid());
};

using Codes = std::vector<std::pair<unsigned, std::uint64_t>>;

/// The first event's perf type and number, for each type of core.
Codes codes_of(const events::Plan& plan) {
  Codes codes;
  if (!plan.missing.empty()) return codes;
  for (const pmc::Encoding& encoding : plan.events.front().encodings)
    codes.emplace_back(encoding.perf_type, encoding.perf_config);
  return codes;
}

std::string reason_of(const events::Plan& plan) {
  return plan.missing.empty() ? "" : plan.missing.front().reason;
}

}  // namespace

TEST_CASE("a portable name takes the best event that the CPU lists") {
  Sysfs machine("0-1");
  machine.add_pmu("armv8_pmuv3_0", 8, 0, 0xd0c,
                  {0x11, 0x08, 0x03, 0x04, 0x10, 0x22, 0x0c, 0x16, 0x17, 0x37, 0x05});
  CHECK(machine.processor()->name() == "Neoverse-N1");
  const auto [name, number] = GENERATE(
      table<std::string, std::uint64_t>({{"instructions", 0x08},
                                         {"L1-dcache-load-misses", 0x03},
                                         {"branch-misses", 0x22},
                                         {"branches", 0x0c},
                                         {"dtlb-miss", 0x05},
                                         {"llc-miss", 0x17},  // Not 0x37, whose accesses are not listed.
                                         {"armv8_pmuv3/l1d_cache/", 0x04},
                                         {"armv8_pmuv3_0/event=0x10/", 0x10},
                                         {"r70", 0x70}}));
  CHECK(codes_of(machine.plan(name)) == Codes{{PERF_TYPE_RAW, number}});
}

TEST_CASE("an event that an arm64 CPU cannot count is missing, with the reason") {
  Sysfs machine("0-1");
  machine.add_pmu("armv8_cortex_a53", 8, 0, 0xd03, {0x11});
  for (const char* name : {"loads", "r6", "r4004", "armv8_cortex_a53/ld_retired/"})
    CHECK(reason_of(machine.plan(name)) == "the CPU does not list this event");
  CHECK(reason_of(machine.plan("locked-ops")) == "arm64 has no common event for this");
  CHECK(reason_of(machine.plan("r10011")) == "this CPU's event numbers are not that large");
  CHECK(reason_of(machine.plan("cpu/event=0x11,umask=1/")).starts_with("an arm64 event is just a number"));
  CHECK(reason_of(machine.plan("armv8_cortex_a5/cycles/")) == "this machine has no armv8_cortex_a5");
  CHECK(reason_of(machine.plan("r11:p")).starts_with("precise sampling needs"));
}

TEST_CASE("Neoverse N2 and V2 count speculative loads and stores, unless their PMU is cut down") {
  const unsigned part = GENERATE(0xd49, 0xd4f);
  Sysfs machine("0-1");
  SECTION("a whole PMU") {
    machine.add_pmu("armv8_pmuv3_0", 8, 0, part, {0x11, 0x08, 0x1b});
    CHECK(codes_of(machine.plan("loads")) == Codes{{PERF_TYPE_RAW, 0x70}});
    CHECK(codes_of(machine.plan("stores")) == Codes{{PERF_TYPE_RAW, 0x71}});
    CHECK_THAT(machine.plan("loads").events.front().meaning, Catch::Matchers::Matches(".*speculative.*"));
  }
  SECTION("one that lists no speculative event, as QEMU's") {
    machine.add_pmu("armv8_pmuv3_0", 8, 0, part, {0x11, 0x08});
    CHECK(reason_of(machine.plan("loads")) == "the CPU does not list this event");
  }
}

TEST_CASE("a design that is not known gets only the events that it lists") {
  Sysfs machine("0-1");
  machine.add_pmu("armv8_pmuv3_0", 8, 0, 0xfff, {0x11, 0x08, 0x1b});
  CHECK(reason_of(machine.plan("loads")) == "the CPU does not list this event");
}

TEST_CASE("an event that an erratum spoils is missing, but can be had by its number") {
  Sysfs machine("0-1");
  machine.add_pmu("armv8_pmuv3_0", 8, 0, 0xac3, {0x11, 0x23}, 0xc0);
  CHECK(reason_of(machine.plan("frontend-stall")) == "AmpereOne cores miscount it, by an erratum");
  CHECK(codes_of(machine.plan("r23")) == Codes{{PERF_TYPE_RAW, 0x23}});
}

TEST_CASE("big and little cores each count by their own list") {
  Sysfs machine("0-3");
  machine.add_pmu("armv8_cortex_a72", 8, 2, 0xd08, {0x11, 0x08, 0x10});
  machine.add_pmu("armv8_cortex_a55", 9, 0, 0xd05, {0x11, 0x08, 0x22, 0x06});
  CHECK(machine.processor()->name() == "Cortex-A55 and Cortex-A72");
  CHECK(machine.plan("instructions").events.front().encodings.back().cpus == std::vector<unsigned>{2, 3});
  CHECK(codes_of(machine.plan("branch-misses")) == Codes{{9, 0x22}, {8, 0x10}});
  CHECK(machine.plan("loads").events.front().name == "armv8_cortex_a55/loads/");

  CHECK(codes_of(machine.plan("instructions", events::Driver::kernel)) == Codes{{9, 0x08}, {8, 0x08}});
  for (const char* name : {"branch-misses", "loads", "armv8_cortex_a72/cycles/"})
    CHECK(reason_of(machine.plan(name, events::Driver::kernel)).ends_with("needs --source perf"));
}

TEST_CASE("CPUs that no PMU serves are not taken to be counted") {
  Sysfs machine("0-3");
  machine.add_pmu("armv8_cortex_a53", 8, 0, 0xd03, {0x11, 0x08});
  CHECK(machine.plan("instructions").events.front().name == "armv8_cortex_a53/instructions/");
}
