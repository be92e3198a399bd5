// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/x86.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "events/names.h"
#include "events/x86_designs.h"
#include "events/x86_precise.h"

namespace pmc::events::x86 {
namespace {

constexpr std::uint32_t kAnyCounter = UINT32_MAX;
constexpr std::uint32_t kFirstFourCounters = 0xf;

/// From here on, Hygon's family included, event 3 counts floating-point operations on a pair of counters.
constexpr unsigned kFirstZenFamily = 0x17;

constexpr std::uint64_t kEdgeBit = 1U << 18U;
constexpr std::uint64_t kInvertBit = 1U << 23U;
/// User, kernel, interrupt and enable: whoever programs the counter sets them.
constexpr std::uint64_t kControlBits = 0x530000;
constexpr std::uint64_t kIntelEventBits = select(0xff, 0xff, 0xff) | kEdgeBit | kInvertBit;
constexpr std::uint64_t kAmdEventBits = kIntelEventBits | select(0xfff, 0);

/// What each fixed counter counts. The last is the kernel's code for an event that no other can count.
constexpr std::array<std::uint64_t, 3> kFixedSelects = {select(0xc0, 0), select(0x3c, 0), select(0, 0x03)};
constexpr int kReferenceCounter = 2;

/// The events that every kernel driver knows, in the order of leaf 0xA's bits.
struct Architectural {
  std::string_view name;
  std::uint64_t perf_config;
};
constexpr auto kArchitectural = std::to_array<Architectural>({
    {"cycles", PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_COUNT_HW_INSTRUCTIONS},
    {"ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES},
    {"llc-access", PERF_COUNT_HW_CACHE_REFERENCES},
    {"llc-miss", PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_COUNT_HW_BRANCH_MISSES},
});

struct TopdownFamily {
  Designs design;
  std::string_view name;
};
constexpr auto kTopdownFamilies = std::to_array<TopdownFamily>({
    {kSunnyCove, "sunny-cove"},
    {kGoldenCove, "golden-cove"},
    {kLionCove, "lion-cove"},
    {kGracemont, "gracemont"},
    {kCrestmont, "crestmont"},
    {kSkymont, "skymont"},
    {kDarkmont, "darkmont"},
    {kZen4, "zen4"},
    {kZen5, "zen5"},
});

/// Events of the big cores that one counter alone counts rightly.
struct Confinement {
  Designs designs;
  std::uint16_t event_and_mask;
  std::uint32_t counters;
};
constexpr auto kConfinements = std::to_array<Confinement>({
    {from_to(kHaswell, kSkylake), 0x01c0, 0x2},
    {kHaswell | kBroadwell | kLionCove, 0x0148, 0x4},
    {kHaswell | kBroadwell | kLionCove, 0x08a3, 0x4},
    {kHaswell | kBroadwell | kLionCove, 0x0ca3, 0x4},
    {kGoldenCove | kLionCove, 0x04a4, 0x1},
    {kGoldenCove | kLionCove, 0x08a4, 0x1},
    {kGoldenCove | kLionCove, 0x02cd, 0x1},
    {kLionCove, 0x0175, 0x4},
    {kLionCove, 0x10a4, 0x8},
    {kLionCove, 0x01b1, 0x8},
});

/// A counter that cannot count an event reads zero, so this errs towards the first four, which can.
std::uint32_t intel_counters(Designs design, std::uint64_t code) {
  if ((design & kAtoms) != 0) return kAnyCounter;
  for (const Confinement& rule : kConfinements) {
    if ((rule.designs & design) != 0 && rule.event_and_mask == (code & 0xffffU)) return rule.counters;
  }
  constexpr auto kUnconfined = std::to_array<std::uint64_t>(
      {0x0d, 0x0e, 0x2e, 0x3c, 0x9c, 0xa2, 0xa4, 0xa6, 0xad, 0xc0, 0xc2, 0xc4, 0xc5, 0xc7});
  const bool anywhere = std::find(kUnconfined.begin(), kUnconfined.end(), code & 0xffU) != kUnconfined.end();
  return anywhere ? kAnyCounter : kFirstFourCounters;
}

void choose_counters(Designs design, unsigned family, Encoding& encoding) {
  if ((design & kAmd) != 0) {
    encoding.general_counters = kAnyCounter;
    encoding.paired = family >= kFirstZenFamily && (encoding.select & select(0xfff, 0)) == select(0x03, 0);
    return;
  }
  const auto* fixed = std::find(kFixedSelects.begin(), kFixedSelects.end(), encoding.select);
  if (fixed != kFixedSelects.end()) encoding.fixed_counter = static_cast<int>(fixed - kFixedSelects.begin());
  if (encoding.fixed_counter != kReferenceCounter) {
    encoding.general_counters = intel_counters(design, encoding.select);
  }
}

class X86Processor : public Processor {
 public:
  explicit X86Processor(Description machine) : machine_(std::move(machine)) {}

  [[nodiscard]] std::string name() const override {
    std::string designs;
    for (const Core& core : cores()) {
      const std::string_view design = design_name(design_of(machine_, core.type));
      if (!design.empty()) designs += fmt::format("{}{}", designs.empty() ? "" : " and ", design);
    }
    return fmt::format("{} ({})", machine_.brand, designs.empty() ? model_number() : designs);
  }

  [[nodiscard]] bool virtualized() const override { return machine_.hypervisor; }
  [[nodiscard]] const std::vector<Core>& cores() const override { return machine_.cores; }

  [[nodiscard]] Recipe portable(const Core& core, std::string_view name) const override {
    const Designs design = design_of(machine_, core.type);
    const auto* architectural = std::ranges::find(kArchitectural, name, &Architectural::name);
    const bool is_architectural = architectural != kArchitectural.end();
    const TableEvent* event = find_table_event(design, name);
    if (event == nullptr && !(design == kOtherVendor && is_architectural))
      return {.lacking = why_not(design)};
    if (is_architectural && is_absent(architectural - kArchitectural.begin())) {
      return {.lacking = "the CPU says that it does not count this"};
    }
    Recipe recipe = raw(core, {.config = event != nullptr ? event->select : 0});
    recipe.meaning = event != nullptr ? event->meaning : "";
    // On AMD the kernel's meanings of these vary with its version, and on hybrids they name no core.
    if (is_architectural && (design & kAmd) == 0 && cores().size() == 1) {
      recipe.encoding.perf_type = PERF_TYPE_HARDWARE;
      recipe.encoding.perf_config = architectural->perf_config;
    }
    return recipe;
  }

  [[nodiscard]] Recipe raw(const Core& core, const RawCode& code) const override {
    const Designs design = design_of(machine_, core.type);
    const bool amd = (design & kAmd) != 0;
    if (code.event > (amd ? 0xfffU : 0xffU))
      return {.lacking = "this CPU's event numbers are not that large"};
    const std::uint64_t config = (code.config & ~kControlBits) |
                                 select(code.event, code.unit_mask, code.counter_mask) |
                                 (code.edge ? kEdgeBit : 0) | (code.invert ? kInvertBit : 0);
    Recipe recipe;
    recipe.meaning = fmt::format("raw event {:#x}", config);
    recipe.encoding.perf_type = core.perf_type;
    recipe.encoding.perf_config = config;
    if (design != kOtherVendor && (config & ~(amd ? kAmdEventBits : kIntelEventBits)) == 0) {
      recipe.encoding.select = config;
      choose_counters(design, machine_.family, recipe.encoding);
    }
    return recipe;
  }

  [[nodiscard]] Recipe precise(const Core& core, std::string_view name) const override {
    const Designs design = design_of(machine_, core.type);
    if ((design & kAmd) != 0 || name.starts_with("ibs-")) return ibs_recipe(machine_, name);
    return pebs_recipe(*this, core, design, name);
  }

  [[nodiscard]] std::string_view topdown_family(const Core& core) const override {
    const Designs design = design_of(machine_, core.type);
    if (design == kSkylake) return machine_.smt ? "skylake-smt" : "skylake";
    const auto* found = std::ranges::find(kTopdownFamilies, design, &TopdownFamily::design);
    return found == kTopdownFamilies.end() ? "" : found->name;
  }

  [[nodiscard]] std::string_view precise_loads() const override {
    return machine_.vendor == Vendor::intel ? kLoadLatencyEvent : "ibs-op";
  }

 private:
  [[nodiscard]] std::string model_number() const {
    return fmt::format("family {:#x}, model {:#x}", machine_.family, machine_.model);
  }

  [[nodiscard]] std::string why_not(Designs design) const {
    if (!design_name(design).empty()) return fmt::format("{} cores have no such event", design_name(design));
    return fmt::format("only the architectural events of this CPU ({}) are known", model_number());
  }

  /// The bit for reference cycles speaks of a general counter's event, and we use the fixed counter.
  [[nodiscard]] bool is_absent(std::ptrdiff_t bit) const {
    return bit != kReferenceCounter && (machine_.absent_architectural >> bit & 1U) != 0;
  }

  Description machine_;
};

}  // namespace

Vendor vendor_named(std::string_view signature) {
  if (signature == "GenuineIntel") return Vendor::intel;
  if (signature == "AuthenticAMD") return Vendor::amd;
  if (signature == "HygonGenuine") return Vendor::hygon;
  return Vendor::other;
}

std::unique_ptr<Processor> make_processor(Description description) {
  return std::make_unique<X86Processor>(std::move(description));
}

}  // namespace pmc::events::x86
