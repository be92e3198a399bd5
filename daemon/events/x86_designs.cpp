// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/x86_designs.h"

#include <algorithm>
#include <array>
#include <bit>

namespace pmc::events::x86 {
namespace {

struct IntelModels {
  std::array<std::uint8_t, 8> models;  ///< In family 6; the rest are 0.
  std::array<Designs, 3> designs;      ///< By core type.
};

constexpr auto kIntelModels = std::to_array<IntelModels>({
    {{0x3c, 0x3f, 0x45, 0x46}, {kHaswell}},
    {{0x3d, 0x47, 0x4f, 0x56}, {kBroadwell}},
    {{0x4e, 0x55, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6}, {kSkylake}},
    {{0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0x9d, 0xa7}, {kSunnyCove}},
    {{0x8f, 0xad, 0xae, 0xcf, 0xd7}, {kGoldenCove}},
    {{0x97, 0x9a, 0xb7, 0xba, 0xbf}, {kGoldenCove, kGracemont}},
    {{0xaa, 0xac, 0xb5}, {kGoldenCove, kCrestmont, kCrestmont}},
    {{0xbd, 0xc5, 0xc6}, {kLionCove, kSkymont, kCrestmont}},
    {{0xcc, 0xd5, 0xe5}, {kLionCove, kDarkmont, kDarkmont}},
    {{0xbe}, {kGracemont, kGracemont}},
    {{0xaf, 0xb6}, {kCrestmont, kCrestmont}},
    {{0xdd}, {kDarkmont, kDarkmont}},
});

struct AmdModels {
  unsigned family;
  unsigned first;
  unsigned last;
  Designs design;
};

/// The first row that holds a model counts. The other models of family 0x1a are Zen 6.
constexpr auto kAmdModels = std::to_array<AmdModels>({
    {0x17, 0x00, 0x2f, kZen1},
    {0x17, 0x50, 0x5f, kZen1},
    {0x17, 0x00, 0xff, kZen2},
    {0x19, 0x00, 0x0f, kZen3},
    {0x19, 0x20, 0x5f, kZen3},
    {0x19, 0x00, 0xff, kZen4},
    {0x1a, 0x00, 0x2f, kZen5},
    {0x1a, 0x40, 0x4f, kZen5},
    {0x1a, 0x60, 0x7f, kZen5},
    {0x1a, 0xd0, 0xd7, kZen5},
});

constexpr auto kDesignNames = std::to_array<std::string_view>(
    {"", "Haswell", "Broadwell", "Skylake", "Sunny Cove", "Golden Cove", "Lion Cove", "Gracemont",
     "Crestmont", "Skymont", "Darkmont", "", "Zen 1", "Zen 2", "Zen 3", "Zen 4", "Zen 5", ""});

constexpr Designs kKnownIntel = kBigCores | kAtoms;
constexpr Designs kOldBigCores = from_to(kHaswell, kSunnyCove);
constexpr Designs kNewBigCores = kGoldenCove | kLionCove;
constexpr Designs kNewAtoms = kSkymont | kDarkmont;

constexpr std::string_view kLineFills =
    "lines brought into the level 1 data cache, by loads, stores and prefetches";
constexpr std::string_view kLoadMisses = "retired loads that missed the level 1 data cache; not stores";
constexpr std::string_view kDataRequests =
    "requests from the level 1 data cache to level 2, with its prefetches";
constexpr std::string_view kCodeRequests = "requests from the level 1 instruction cache to level 2";
constexpr std::string_view kLevel2Requests = "requests to the level 2 cache; a core cannot count level 3";
constexpr std::string_view kLoadWalks = "page-table walks completed for loads; not stores";
constexpr std::string_view kNothingDelivered = "cycles in which the front end filled no issue slot";
constexpr std::string_view kNothingAccepted = "cycles in which the back end refused every issue slot";
constexpr std::string_view kFpInstructions =
    "SSE and AVX floating-point instructions retired; a fused one counts twice";
constexpr std::string_view kFlops = "SSE and AVX floating-point operations retired, for each vector element";

// Most cores count stalls in issue slots, several to a cycle. A counter mask of the core's width
// turns that into wholly stalled cycles, so one name has one unit everywhere, on hybrids too.
constexpr auto kTableEvents = std::to_array<TableEvent>({
    {"cycles", kIntel, select(0x3c, 0)},
    {"cycles", kAmd, select(0x76, 0)},
    {"ref-cycles", kIntel, select(0x00, 0x03)},
    {"ref-cycles", kZen4 | kZen5, select(0x120, 0x01)},
    {"instructions", kIntel | kAmd, select(0xc0, 0)},
    {"branches", kIntel, select(0xc4, 0)},
    {"branches", kAmd, select(0xc2, 0)},
    {"branch-misses", kIntel, select(0xc5, 0)},
    {"branch-misses", kAmd, select(0xc3, 0)},

    {"loads", kKnownIntel, select(0xd0, 0x81), "loads retired"},
    {"loads", kZen, select(0x29, 0x01), "loads dispatched, speculative ones included"},
    {"stores", kKnownIntel, select(0xd0, 0x82), "stores retired"},
    {"stores", kZen, select(0x29, 0x02), "stores dispatched, speculative ones included"},
    {"locked-ops", kKnownIntel, select(0xd0, 0x21), "locked loads retired"},
    {"locked-ops", from_to(kZen1, kZen3), select(0x25, 0x0f), "locked instructions retired"},
    {"locked-ops", kZen4, select(0x25, 0x01), "only those locked instructions that locked the bus"},
    {"locked-ops", kZen5, select(0x25, 0x1f), "locked instructions retired"},
    {"misaligned-access", kKnownIntel, select(0xd0, 0x41),
     "retired loads that cross a cache line; not stores"},
    {"misaligned-access", kZen1 | kZen2, select(0x47, 0), "misaligned loads; not stores"},
    {"misaligned-access", from_to(kZen3, kZen5), select(0x47, 0x01),
     "loads that cross a cache line; not stores"},

    {"dcache-access", from_to(kSkylake, kGoldenCove) | kAtoms, select(0xd0, 0x83),
     "loads and stores retired"},
    {"dcache-access", kLionCove, select(0xd0, 0x87), "loads, stores and software prefetches retired"},
    {"dcache-access", from_to(kZen1, kZen3), select(0x40, 0),
     "level 1 data cache accesses, speculative ones included"},
    {"dcache-access", kZen4 | kZen5, select(0x29, 0x07),
     "loads and stores dispatched, speculative ones included"},
    {"dcache-miss", from_to(kHaswell, kGoldenCove), select(0x51, 0x01), kLineFills},
    {"dcache-miss", kLionCove, select(0x51, 0x05), kLineFills},
    {"dcache-miss", kGracemont, select(0xd1, 0x08), kLoadMisses},
    {"dcache-miss", kCrestmont | kNewAtoms, select(0xd1, 0x40), kLoadMisses},
    {"dcache-miss", kZen1 | kZen2, select(0x60, 0xc8), kDataRequests},
    {"dcache-miss", kZen3 | kZen4, select(0x60, 0xe8), kDataRequests},
    {"dcache-miss", kZen5, select(0x60, 0xe0), kDataRequests},

    {"icache-access", kHaswell | kBroadwell | kAtoms, select(0x80, 0x03)},
    {"icache-access", kSkylake | kSunnyCove, select(0x83, 0x03),
     "tag lookups in the level 1 instruction cache"},
    {"icache-access", kZen1 | kZen2, select(0x80, 0), "32-byte fetches from the level 1 instruction cache"},
    {"icache-access", from_to(kZen3, kZen5), select(0x18e, 0x1f),
     "tag lookups in the level 1 instruction cache"},
    {"icache-miss", kHaswell | kBroadwell | kAtoms, select(0x80, 0x02)},
    {"icache-miss", kSkylake | kSunnyCove, select(0x83, 0x02), "tag misses in the level 1 instruction cache"},
    {"icache-miss", kNewBigCores, select(0x24, 0xe4), kCodeRequests},
    {"icache-miss", kZen, select(0x60, 0x10), kCodeRequests},

    {"llc-access", kIntel, select(0x2e, 0x4f), "requests to the last-level cache"},
    {"llc-access", from_to(kZen1, kZen4), select(0x60, 0xff), kLevel2Requests},
    {"llc-access", kZen5, select(0x60, 0xf7), kLevel2Requests},
    {"llc-miss", kIntel, select(0x2e, 0x41), "requests that missed the last-level cache"},
    {"llc-miss", kZen, select(0x64, 0x09), "misses in the level 2 cache; a core cannot count level 3"},

    {"dtlb-miss", kOldBigCores | kAtoms, select(0x08, 0x0e), kLoadWalks},
    {"dtlb-miss", kNewBigCores, select(0x12, 0x0e), kLoadWalks},
    {"dtlb-miss", kZen, select(0x45, 0xf0), "loads and stores that missed both levels of the TLB"},
    {"itlb-miss", kOldBigCores | kAtoms, select(0x85, 0x0e)},
    {"itlb-miss", kNewBigCores, select(0x11, 0x0e)},
    {"itlb-miss", kZen1 | kZen2, select(0x85, 0x07)},
    {"itlb-miss", from_to(kZen3, kZen5), select(0x85, 0x0f)},

    {"frontend-stall", from_to(kHaswell, kSkylake), select(0x9c, 0x01, 4), kNothingDelivered},
    {"frontend-stall", kSunnyCove, select(0x9c, 0x01, 5), kNothingDelivered},
    {"frontend-stall", kGoldenCove, select(0x9c, 0x01, 6), kNothingDelivered},
    {"frontend-stall", kLionCove | kNewAtoms, select(0x9c, 0x01, 8), kNothingDelivered},
    {"frontend-stall", kGracemont, select(0x71, 0, 5), kNothingDelivered},
    {"frontend-stall", kCrestmont, select(0x71, 0, 6), kNothingDelivered},
    {"frontend-stall", kZen1, select(0x87, 0x02), "cycles with an empty decode queue"},
    {"frontend-stall", from_to(kZen2, kZen5), select(0xa9, 0), "cycles with an empty queue of operations"},
    {"backend-stall", kBigCores, select(0xa3, 0x04, 4),
     "cycles in which nothing was executed, for any reason"},
    {"backend-stall", kGracemont, select(0x74, 0, 5), kNothingAccepted},
    {"backend-stall", kCrestmont, select(0x74, 0, 6), kNothingAccepted},
    {"backend-stall", kNewAtoms, select(0xa4, 0x02, 8), kNothingAccepted},
    {"backend-stall", kZen1, select(0x87, 0x01), "cycles in which fetching was held back by later stages"},
    {"backend-stall", kZen4, select(0x1a0, 0x1e, 6), kNothingAccepted},
    {"backend-stall", kZen5, select(0x1a0, 0x1e, 8), kNothingAccepted},
    {"barrier-stall", kSkylake, select(0x59, 0x01)},
    {"barrier-stall", from_to(kSunnyCove, kLionCove), select(0xa2, 0x02)},
    {"barrier-stall", kGracemont, select(0x75, 0x02, 1)},

    {"fp-ops", from_to(kBroadwell, kGoldenCove), select(0xc7, 0xff), kFpInstructions},
    {"fp-ops", kLionCove, select(0xc7, 0x3f), kFpInstructions},
    {"fp-ops", kCrestmont | kNewAtoms, select(0xc8, 0x03), kFlops},
    {"fp-ops", from_to(kZen1, kZen3), select(0x03, 0xff), kFlops},
    {"fp-ops", kZen4, select(0x03, 0x1f), kFlops},
    {"fp-ops", kZen5, select(0x03, 0x0f), kFlops},
    {"int-ops", from_to(kZen3, kZen5), select(0xab, 0x08),
     "integer operations dispatched, speculative ones included"},
    {"issued-ops", kOldBigCores, select(0x0e, 0x01)},
    {"issued-ops", kNewBigCores, select(0xae, 0x01)},
    {"issued-ops", kAtoms, select(0x0e, 0)},
    // On Zen 3 this event reads zero, by AMD's erratum 1287.
    {"issued-ops", kZen1 | kZen2, select(0xaa, 0x03)},
    {"issued-ops", kZen4 | kZen5, select(0xaa, 0x07)},
});

Designs intel_design(const Description& machine, std::uint8_t core_type) {
  if (machine.family != 6 || machine.model == 0) return kOtherIntel;
  for (const IntelModels& row : kIntelModels) {
    if (std::find(row.models.begin(), row.models.end(), machine.model) == row.models.end()) continue;
    if (const Designs design = row.designs.at(core_type); design != 0) return design;
  }
  return kOtherIntel;
}

Designs amd_design(const Description& machine) {
  for (const AmdModels& row : kAmdModels) {
    if (row.family == machine.family && row.first <= machine.model && machine.model <= row.last) {
      return row.design;
    }
  }
  return kOtherAmd;
}

}  // namespace

Designs design_of(const Description& machine, std::uint8_t core_type) {
  if (machine.vendor == Vendor::intel) return intel_design(machine, core_type);
  if (machine.vendor == Vendor::amd) return amd_design(machine);
  // Hygon's cores have AMD's counters, but Linux has no table of their events.
  return machine.vendor == Vendor::hygon ? kOtherAmd : kOtherVendor;
}

std::string_view design_name(Designs design) {
  return kDesignNames.at(std::countr_zero(design));
}

const TableEvent* find_table_event(Designs design, std::string_view name) {
  const auto* found = std::find_if(kTableEvents.begin(), kTableEvents.end(), [&](const TableEvent& event) {
    return event.name == name && (event.designs & design) != 0;
  });
  return found == kTableEvents.end() ? nullptr : found;
}

}  // namespace pmc::events::x86
