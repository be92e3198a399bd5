// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/names.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>

#include "base/model/wait.h"
#include "base/text/fields.h"
#include "base/text/suggest.h"
#include "events/topdown/event_names.h"

namespace pmc::events {
namespace {

// Stores hold these names: add to them, never change one.
constexpr auto kPortableEvents = std::to_array<PortableEvent>({
    {"cycles", "cpu-cycles", "core clock cycles while not halted"},
    {"ref-cycles", "reference-cycles", "cycles of a clock whose rate never changes, while not halted"},
    {"instructions", "", "instructions retired"},
    {"loads", "L1-dcache-loads", "reads from memory"},
    {"stores", "L1-dcache-stores", "writes to memory"},
    {"branches", "branch-instructions branch-loads", "branch instructions retired"},
    {"branch-misses", "branch-miss branch-load-misses", "mispredicted branches retired"},
    {"dcache-access", "dcache-accesses", "accesses to the level 1 data cache"},
    {"dcache-miss", "dcache-misses L1-dcache-load-misses L1-dcache-misses",
     "misses in the level 1 data cache"},
    {"icache-access", "icache-accesses L1-icache-loads", "accesses to the level 1 instruction cache"},
    {"icache-miss", "icache-misses L1-icache-load-misses L1-icache-misses",
     "misses in the level 1 instruction cache"},
    {"llc-access", "llc-references cache-references", "requests to the last cache that a core can count"},
    {"llc-miss", "llc-misses cache-misses", "misses in the last cache that a core can count"},
    {"dtlb-miss", "dtlb-misses tlb-miss tlb-misses dTLB-load-misses", "page-table walks for data"},
    {"itlb-miss", "itlb-misses iTLB-load-misses", "page-table walks for instructions"},
    {"frontend-stall", "frontend-stalls stalled-cycles-frontend idle-cycles-frontend",
     "cycles stalled for want of decoded instructions"},
    {"backend-stall", "backend-stalls stalled-cycles-backend idle-cycles-backend",
     "cycles stalled for want of data or execution units"},
    {"barrier-stall", "barrier-stalls", "cycles stalled behind a fence or another serializing operation"},
    {"fp-ops", "flops", "floating-point operations"},
    {"int-ops", "", "integer operations"},
    {"issued-ops", "issue-width uops", "operations issued; for each cycle, the issue width in use"},
    {"locked-ops", "", "atomic accesses to memory"},
    {"misaligned-access", "misaligned-accesses", "accesses that cross a cache line"},

    {"ibs-op", "",
     "operations, sampled precisely, with the data address, level and latency of loads (AMD IBS)",
     Kind::hardware, 0, true},
    {"ibs-fetch", "", "fetches of instructions, sampled precisely (AMD IBS)", Kind::hardware, 0, true},
    {kLoadLatencyEvent, "",
     "loads that the CPU picks, with their data address, level and latency (Intel PEBS)", Kind::hardware, 0,
     true},

    {kClockEvent, "time", "time on a CPU, by the kernel's timer", Kind::clock, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", "", "time on a CPU, by the task's own clock", Kind::clock, PERF_COUNT_SW_TASK_CLOCK},
    {kOffCpuEvent, "offcpu", "time off a CPU: blocked, or ready and without one", Kind::waits},
    {"page-faults", "faults page-fault", "page faults", Kind::software, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", "", "page faults served from memory", Kind::software, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", "", "page faults that waited for storage", Kind::software,
     PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"alignment-faults", "", "misaligned accesses that the kernel mended (x86 needs no mending)",
     Kind::software, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", "", "instructions that the kernel emulated", Kind::software,
     PERF_COUNT_SW_EMULATION_FAULTS},
    {"context-switches", "cs context-switch", "times that a task left a CPU", Kind::kernel_software,
     PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", "times that a task moved to another CPU", Kind::kernel_software,
     PERF_COUNT_SW_CPU_MIGRATIONS},
});

// In the order of perf_hw_cache_id and perf_hw_cache_op_id.
constexpr auto kCacheNames =
    std::to_array<std::string_view>({"l1-dcache", "l1-icache", "llc", "dtlb", "itlb", "branch", "node"});
constexpr auto kCacheAccesses = std::to_array<std::string_view>({"-loads", "-stores", "-prefetches"});
constexpr auto kCacheMisses =
    std::to_array<std::string_view>({"-load-misses", "-store-misses", "-prefetch-misses"});

std::vector<Preset> make_presets() {
  std::vector<Preset> all = {
      {"overview",
       "cycles per instruction, and the hit rates of branches and data (the default)",
       {"cycles", "instructions", "branches", "branch-misses", "dcache-access", "dcache-miss"}},
      {"cache",
       "each level of cache",
       {"cycles", "instructions", "dcache-access", "dcache-miss", "icache-access", "icache-miss",
        "llc-access", "llc-miss"}},
      {"branch", "branch prediction", {"cycles", "instructions", "branches", "branch-misses"}},
      {"memory",
       "accesses to memory, and the costly kinds",
       {"cycles", "instructions", "loads", "stores", "dtlb-miss", "locked-ops", "misaligned-access"}},
      {"mix",
       "what kinds of work the instructions do",
       {"cycles", "instructions", "loads", "stores", "branches", "fp-ops", "int-ops"}},
      {"stall",
       "why the pipeline waits",
       {"cycles", "instructions", "issued-ops", "frontend-stall", "backend-stall", "barrier-stall"}},
      {topdown::kPreset,
       "why code is slow, for pmcctl explain; this CPU's top-down events, and these",
       {"cycles", "instructions"}},
      {kWallPreset, "all of each thread's time, on a CPU and off it", {"cpu-clock", "off-cpu"}},
      {"software",
       "what the kernel counts",
       {"cpu-clock", "page-faults", "context-switches", "cpu-migrations"}},
  };
  Preset everything{"all", "every hardware event that this machine has, and the software preset", {}};
  for (const PortableEvent& event : kPortableEvents) {
    if (event.kind == Kind::hardware && !event.precise) everything.events.emplace_back(event.name);
  }
  everything.events.insert(everything.events.end(), all.back().events.begin(), all.back().events.end());
  all.push_back(everything);
  return all;
}

}  // namespace

std::span<const PortableEvent> portable_events() {
  return kPortableEvents;
}

const std::vector<Preset>& presets() {
  static const std::vector<Preset> kPresets = make_presets();
  return kPresets;
}

std::vector<std::string> aliases_of(const PortableEvent& event) {
  std::vector<std::string> aliases;
  for (std::string_view rest = event.aliases; !rest.empty();)
    aliases.emplace_back(text::take_until(rest, ' '));
  return aliases;
}

const PortableEvent* find_portable(std::string_view name) {
  const std::string wanted = text::plain_spelling(name);
  for (const PortableEvent& event : kPortableEvents) {
    if (event.name == wanted) return &event;
    for (const std::string& alias : aliases_of(event)) {
      if (text::plain_spelling(alias) == wanted) return &event;
    }
  }
  return nullptr;
}

const Preset* find_preset(std::string_view name) {
  const auto found =
      std::ranges::find(presets(), std::string_view(text::plain_spelling(name)), &Preset::name);
  return found == presets().end() ? nullptr : &*found;
}

std::optional<std::uint64_t> find_cache_event(std::string_view name) {
  const std::string wanted = text::plain_spelling(name);
  for (std::uint64_t cache = 0; cache < kCacheNames.size(); ++cache) {
    if (!wanted.starts_with(kCacheNames.at(cache))) continue;
    const std::string rest = wanted.substr(kCacheNames.at(cache).size());
    for (std::uint64_t operation = 0; operation < kCacheAccesses.size(); ++operation) {
      const std::uint64_t access = cache | operation << 8U;
      if (rest == kCacheAccesses.at(operation)) return access;
      if (rest == kCacheMisses.at(operation))
        return access | std::uint64_t{PERF_COUNT_HW_CACHE_RESULT_MISS} << 16U;
    }
  }
  return std::nullopt;
}

std::string reported_name(std::string_view typed) {
  const std::string_view base = typed.substr(0, typed.find(':'));
  const PortableEvent* event = find_portable(base);
  return std::string(event != nullptr ? event->name : base).append(typed.substr(base.size()));
}

}  // namespace pmc::events
