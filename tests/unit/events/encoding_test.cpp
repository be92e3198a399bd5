// SPDX-License-Identifier: GPL-2.0-or-later
#include <perfmon/pfmlib.h>

#include <cstdlib>
#include <map>
#include <sstream>

#include "events/names.h"
#include "unit/catch.h"
#include "unit/events/machines.h"

using namespace machines;

namespace {

// Before anything starts libpfm4: it then encodes for CPUs that this machine is not.
const int kEveryPmuEnabled = setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);  // NOLINT(concurrency-mt-unsafe)

/// libpfm4's register value, without the mode and enable bits. "A|B" joins unit masks.
std::uint64_t libpfm_select(const std::string& pmu, const std::string& names) {
  REQUIRE(kEveryPmuEnabled == 0);
  REQUIRE(pfm_initialize() == PFM_SUCCESS);
  std::uint64_t joined = 0;
  std::istringstream parts(names);
  for (std::string name; std::getline(parts, name, '|');) {
    std::array<std::uint64_t, 4> codes{};
    pfm_pmu_encode_arg_t argument{.codes = codes.data(), .size = sizeof argument, .count = codes.size()};
    name.insert(0, pmu + "::");
    INFO(name);
    REQUIRE(pfm_get_os_event_encoding(name.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_NONE, &argument) ==
            PFM_SUCCESS);
    joined |= codes[0] & ~0x530000ULL;
  }
  return joined;
}

using Spellings = std::map<std::string, std::string>;

Spellings with(Spellings base, const Spellings& changes) {
  for (const auto& [ours, theirs] : changes) base[ours] = theirs;
  return base;
}

/// Every event that we offer must be listed; an empty spelling is one that libpfm4 4.13 lacks.
void check_against_libpfm(const Description& machine, const std::string& pmu, const Spellings& spellings) {
  std::size_t offered = 0;
  const pmc::events::Plan plan = plan_on(machine, "all");
  for (const pmc::Event& event : plan.events) {
    if (event.software) continue;
    ++offered;
    INFO(pmu << " " << event.name);
    REQUIRE(spellings.contains(event.name));
    const std::string& theirs = spellings.at(event.name);
    if (!theirs.empty()) CHECK(event.encodings.at(0).select == libpfm_select(pmu, theirs));
  }
  CHECK(offered == spellings.size());
}

std::string either(const std::string& event, std::initializer_list<const char*> masks) {
  std::string names;
  for (const char* mask : masks) names += (names.empty() ? "" : "|") + event + ":" + mask;
  return names;
}

std::uint64_t select_on(const Description& machine, const std::string& name, std::size_t core = 0) {
  return plan_on(machine, name).events.at(0).encodings.at(core).select;
}

}  // namespace

TEST_CASE("Intel's encodings agree with libpfm4's") {
  const Spellings haswell = {
      {"cycles", "UNHALTED_CORE_CYCLES"},
      {"ref-cycles", "UNHALTED_REFERENCE_CYCLES"},
      {"instructions", "INSTRUCTION_RETIRED"},
      {"branches", "BR_INST_RETIRED:ALL_BRANCHES"},
      {"branch-misses", "BR_MISP_RETIRED:ALL_BRANCHES"},
      {"loads", "MEM_UOPS_RETIRED:ALL_LOADS"},
      {"stores", "MEM_UOPS_RETIRED:ALL_STORES"},
      {"locked-ops", "MEM_UOPS_RETIRED:LOCK_LOADS"},
      {"misaligned-access", "MEM_UOPS_RETIRED:SPLIT_LOADS"},
      {"dcache-miss", "L1D:REPLACEMENT"},
      {"icache-access", "ICACHE:HIT|ICACHE:MISSES"},
      {"icache-miss", "ICACHE:MISSES"},
      {"llc-access", "LONGEST_LAT_CACHE:REFERENCE"},
      {"llc-miss", "LONGEST_LAT_CACHE:MISS"},
      {"dtlb-miss", "DTLB_LOAD_MISSES:WALK_COMPLETED"},
      {"itlb-miss", "ITLB_MISSES:WALK_COMPLETED"},
      {"frontend-stall", "IDQ_UOPS_NOT_DELIVERED:CYCLES_0_UOPS_DELIV_CORE"},
      {"backend-stall", "CYCLE_ACTIVITY:CYCLES_NO_EXECUTE"},
      {"issued-ops", "UOPS_ISSUED:ANY"},
  };
  const Spellings broadwell = with(haswell, {{"fp-ops", ""}});
  const Spellings skylake =
      with(broadwell,
           {{"loads", "MEM_INST_RETIRED:ALL_LOADS"},
            {"stores", "MEM_INST_RETIRED:ALL_STORES"},
            {"locked-ops", "MEM_INST_RETIRED:LOCK_LOADS"},
            {"misaligned-access", "MEM_INST_RETIRED:SPLIT_LOADS"},
            {"dcache-access", "MEM_INST_RETIRED:ANY"},
            {"icache-access", "ICACHE_64B:IFTAG_HIT|ICACHE_64B:IFTAG_MISS"},
            {"icache-miss", "ICACHE_64B:IFTAG_MISS"},
            {"backend-stall", "CYCLE_ACTIVITY:STALLS_TOTAL"},
            {"barrier-stall", "PARTIAL_RAT_STALLS:SCOREBOARD"},
            {"fp-ops", either("FP_ARITH", {"SCALAR_DOUBLE", "SCALAR_SINGLE", "128B_PACKED_DOUBLE",
                                           "128B_PACKED_SINGLE", "256B_PACKED_DOUBLE", "256B_PACKED_SINGLE",
                                           "512B_PACKED_DOUBLE", "512B_PACKED_SINGLE"})}});
  const Spellings ice_lake =
      with(skylake, {{"barrier-stall", "RESOURCE_STALLS:SCOREBOARD"},
                     {"llc-access", "LONGEST_LAT_CACHE:REFERENCES"},
                     {"fp-ops", either("FP_ARITH_INST_RETIRED", {"SCALAR", "VECTOR"})}});
  Spellings sapphire_rapids = with(
      ice_lake, {{"icache-miss", "L2_RQSTS:ALL_CODE_RD"}, {"llc-access", "LONGEST_LAT_CACHE:REFERENCE"}});
  sapphire_rapids.erase("icache-access");

  check_against_libpfm(intel(0x3c), "hsw", haswell);
  check_against_libpfm(intel(0x4f), "bdw", broadwell);
  check_against_libpfm(intel(0x55), "skx", skylake);
  check_against_libpfm(intel(0x7e), "icl", ice_lake);
  check_against_libpfm(intel(0x8f), "spr", sapphire_rapids);
}

TEST_CASE("AMD's encodings agree with libpfm4's") {
  const std::string requests = "REQUESTS_TO_L2_GROUP1";
  const std::string tlb = "L1_ITLB_MISS_L2_ITLB_MISS";
  const Spellings zen1 = {
      {"cycles", "CYCLES_NOT_IN_HALT"},
      {"instructions", "RETIRED_INSTRUCTIONS"},
      {"branches", "RETIRED_BRANCH_INSTRUCTIONS"},
      {"branch-misses", "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED"},
      {"loads", "LS_DISPATCH:LD_DISPATCH"},
      {"stores", "LS_DISPATCH:STORE_DISPATCH"},
      {"locked-ops", either("LOCKS", {"BUS_LOCK", "NON_SPEC_LOCK", "SPEC_LOCK", "SPEC_LOCK_MAP_COMMIT"})},
      {"misaligned-access", "MISALIGNED_LOADS"},
      {"dcache-access", "DATA_CACHE_ACCESSES"},
      {"dcache-miss", either(requests, {"RD_BLK_L", "RD_BLK_X", "CHANGE_TO_X"})},
      {"icache-access", "32_BYTE_INSTRUCTION_CACHE_FETCH"},
      {"icache-miss", requests + ":CACHEABLE_IC_READ"},
      {"llc-access", either(requests, {"RD_BLK_L", "RD_BLK_X", "LS_RD_BLK_C_S", "CACHEABLE_IC_READ",
                                       "CHANGE_TO_X", "PREFETCH_L2", "L2_HW_PF", "OTHER_REQUESTS"})},
      {"llc-miss", either("CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS", {"LS_RD_BLK_C", "IC_FILL_MISS"})},
      {"dtlb-miss", either("L1_DTLB_MISS", {"TLB_RELOAD_1G_L2_MISS", "TLB_RELOAD_2M_L2_MISS",
                                            "TLB_RELOAD_COALESCED_PAGE_MISS", "TLB_RELOAD_4K_L2_MISS"})},
      {"itlb-miss", either(tlb, {"IF1G", "IF2M", "IF4K"})},
      {"frontend-stall", "INSTRUCTION_PIPE_STALL:IC_STALL_DQ_EMPTY"},
      {"backend-stall", "INSTRUCTION_PIPE_STALL:IC_STALL_BACK_PRESSURE"},
      {"fp-ops", either("RETIRED_SSE_AVX_OPERATIONS",
                        {"DP_MULT_ADD_FLOPS", "DP_DIV_FLOPS", "DP_MULT_FLOPS", "DP_ADD_SUB_FLOPS",
                         "SP_MULT_ADD_FLOPS", "SP_DIV_FLOPS", "SP_MULT_FLOPS", "SP_ADD_SUB_FLOPS"})},
      {"issued-ops", either("UOPS_DISPATCHED_FROM_DECODER", {"DECODER_DISPATCHED", "OPCACHE_DISPATCHED"})},
  };
  Spellings zen2 =
      with(zen1, {{"locked-ops", either("RETIRED_LOCK_INSTRUCTIONS", {"BUS_LOCK", "CACHEABLE_LOCKS"})},
                  {"frontend-stall", "UOPS_QUEUE_EMPTY"},
                  {"dcache-access", ""},
                  {"icache-access", ""},
                  {"llc-access", ""},
                  {"fp-ops", ""}});
  zen2.erase("backend-stall");
  Spellings zen3 =
      with(zen2, {{"locked-ops", ""},
                  {"misaligned-access", "MISALIGNED_LOADS:MA64"},
                  {"dcache-miss", either(requests, {"RD_BLK_L", "RD_BLK_X", "LS_RD_BLK_C_S", "CHANGE_TO_X"})},
                  {"icache-access", "IC_TAG_HIT_MISS:ALL_IC_ACCESS"},
                  {"itlb-miss", either(tlb, {"IF1G", "IF2M", "IF4K", "COALESCED4K"})},
                  {"int-ops", "OPS_TYPE_DISPATCHED_FROM_DECODER:INT_DISP_IBS_MODE"}});
  zen3.erase("issued-ops");
  const Spellings zen4 = with(
      zen3,
      {{"ref-cycles", "P0_FREQ_CYCLES_NOT_IN_HALT:P0_FREQ_CYCLES"},
       {"locked-ops", "RETIRED_LOCK_INSTRUCTIONS:BUS_LOCK"},
       {"dcache-access", either("LS_DISPATCH", {"LD_DISPATCH", "STORE_DISPATCH", "LD_ST_DISPATCH"})},
       {"frontend-stall", "OPS_QUEUE_EMPTY"},
       {"backend-stall", "DISPATCH_STALLS_1:BE_STALLS:c=6"},
       {"fp-ops", "RETIRED_SSE_AVX_FLOPS:ANY"},
       {"int-ops", "OPS_TYPE_DISPATCHED_FROM_DECODER:INTEGER_DISPATCH"},
       {"issued-ops", either("OPS_SOURCE_DISPATCHED_FROM_DECODER", {"DECODER", "OPCACHE", "LOOP_BUFFER"})}});

  check_against_libpfm(amd(0x17, 0x08), "amd64_fam17h_zen1", zen1);
  check_against_libpfm(amd(0x17, 0x31), "amd64_fam17h_zen2", zen2);
  check_against_libpfm(amd(0x19, 0x21), "amd64_fam19h_zen3", zen3);
  check_against_libpfm(amd(0x19, 0x11), "amd64_fam19h_zen4", zen4);
}

// libpfm4 4.13 predates these; the numbers are from the vendors' event lists.
TEST_CASE("the newer designs have their own encodings") {
  CHECK(select_on(hybrid(0x97), "dcache-miss", 0) == 0x0151);
  CHECK(select_on(hybrid(0x97), "dcache-miss", 1) == 0x08d1);
  CHECK(select_on(hybrid(0x97), "dtlb-miss", 0) == 0x0e12);
  CHECK(select_on(hybrid(0x97), "dtlb-miss", 1) == 0x0e08);
  CHECK(select_on(hybrid(0xaa), "dcache-miss", 1) == 0x40d1);
  CHECK(select_on(hybrid(0xaa), "fp-ops", 1) == 0x03c8);
  CHECK(select_on(hybrid(0xbd), "dcache-miss", 0) == 0x0551);
  CHECK(select_on(hybrid(0xbd), "dcache-access", 0) == 0x87d0);
  CHECK(select_on(hybrid(0xbd), "backend-stall", 1) == 0x080002a4);
  CHECK(select_on(intel(0xbe), "dcache-miss") == 0x08d1);
  CHECK(select_on(intel(0xaf), "frontend-stall") == 0x06000071);
  CHECK(select_on(amd(0x1a, 0x44), "dcache-miss") == 0xe060);
  CHECK(select_on(amd(0x1a, 0x02), "fp-ops") == 0x0f03);
}

TEST_CASE("a hybrid's encodings name their cores") {
  const pmc::events::Plan plan = plan_on(hybrid(0x97), "cycles,fp-ops,dcache-miss,cpu_atom/instructions/");
  const pmc::Encoding& atom = event_of(plan, "cycles").encodings.at(1);
  CHECK(plan.notes.at(0).starts_with("only some cores count fp-ops"));
  CHECK(atom.core_type == 1);
  CHECK(atom.cpus == std::vector<unsigned>{2, 3});
  CHECK(atom.perf_type == 10);
  CHECK(atom.perf_config == 0x3c);
  CHECK(event_of(plan, "cpu_core/fp-ops/").encodings.size() == 1);
  CHECK(event_of(plan, "cpu_core/fp-ops/").meaning.starts_with("P-cores only: "));
  CHECK_THAT(event_of(plan, "dcache-miss").meaning,
             Catch::Matchers::Matches("P-cores: lines.*E-cores: retired loads.*"));
  CHECK(event_of(plan, "dcache-miss").encodings[0].general_counters == 0xf);
  CHECK(event_of(plan, "cpu_atom/instructions/").encodings.at(0).core_type == 1);
}

TEST_CASE("an unknown model gets only the architectural events") {
  const std::string software = "cpu-clock,page-faults,context-switches,cpu-migrations";
  CHECK(names_of(plan_on(intel(0x2a), "all").events) ==
        "cycles,ref-cycles,instructions,branches,branch-misses,llc-access,llc-miss," + software);
  const auto other_amd = GENERATE(amd(0x15, 0x02), amd(0x1a, 0x50));
  CHECK(names_of(plan_on(other_amd, "all").events) ==
        "cycles,instructions,branches,branch-misses," + software);
  CHECK(plan_on(intel(0x2a), "cycles,loads").missing.at(0).reason ==
        "only the architectural events of this CPU (family 0x6, model 0x2a) are known");

  Description masked = intel(0x55);
  masked.absent_architectural = 1U << 4U;
  CHECK(names_of(plan_on(masked, "llc-access,llc-miss").missing) == "llc-miss");
}

// Linux pairs counters for event 3 from family 0x17 on. Before that, the number meant another event.
TEST_CASE("only Zen and its kin take two counters for floating-point operations") {
  const auto paired = [](const Description& machine) {
    return plan_on(machine, "r0f03").events.at(0).encodings.at(0).paired;
  };
  for (const unsigned family : {0x10, 0x15, 0x16}) CHECK_FALSE(paired(amd(family, 0x02)));
  CHECK(paired(amd(0x19, 0x11)));
  CHECK(paired(amd(0x1a, 0x50)));
  CHECK(paired({.vendor = pmc::events::x86::vendor_named("HygonGenuine"), .family = 0x18}));
}

TEST_CASE("raw codes, perf's terms and libpfm4's names") {
  CHECK(select_on(intel(0x55), "r01c2") == 0x01c2);
  CHECK(select_on(intel(0x55), "r5301c2") == 0x01c2);
  CHECK(select_on(intel(0x55), "cpu/event=0xb1,umask=1,cmask=2,inv,edge/") == 0x028401b1);
  CHECK(select_on(amd(0x19, 0x11), "cpu/event=0x1a0,umask=0x1e/") == 0x100001ea0);
  CHECK(select_on(intel(0x55), "skl::MEM_LOAD_RETIRED.L2_MISS:u") == 0x10d1);
  CHECK(names_of(plan_on(intel(0x55), "cycles,cpu/event=0x1a0/").missing) == "cpu/event=0x1a0/");

  // Any-thread, a second register, and a name that only the kernel can encode.
  const std::string beyond_msr = "r20003c,skl::OFFCORE_RESPONSE_0:DMND_DATA_RD:ANY_RESPONSE,LLC-load-misses";
  Kernel kernel;
  CHECK(names_of(plan_on(intel(0x55), {.events = {"cycles", beyond_msr}}, kernel, pmc::events::Driver::msr)
                     .missing) == beyond_msr);
  CHECK(plan_on(hybrid(0x97), "LLC-load-misses").events[0].encodings.at(1).perf_config == 0xa00010002);
}

TEST_CASE("the events that PEBS needs agree with libpfm4's") {
  const Description skylake = intel(0x55);
  CHECK(select_on(skylake, "dcache-miss:p") == libpfm_select("skx", "MEM_LOAD_RETIRED:L1_MISS"));
  CHECK(select_on(skylake, "llc-miss:p") == libpfm_select("skx", "MEM_LOAD_RETIRED:L3_MISS"));
  CHECK(select_on(intel(0x3f), "llc-miss:p") == libpfm_select("hsw_ep", "MEM_LOAD_UOPS_RETIRED:L3_MISS"));
  CHECK(select_on(skylake, "mem-loads") == libpfm_select("skx", "MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=3"));
  CHECK(select_on(intel(0x8f), "mem-loads") ==
        libpfm_select("spr", "MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=3"));
  CHECK(select_on(intel(0x8f), "branches:p") == libpfm_select("spr", "BR_INST_RETIRED:ALL_BRANCHES"));
}
