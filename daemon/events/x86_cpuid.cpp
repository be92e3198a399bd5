// SPDX-License-Identifier: GPL-2.0-or-later
// Describes the x86 machine that this runs on.
#if defined(__x86_64__)

#include <cpuid.h>

#include <array>
#include <bit>
#include <cstring>

#include "base/os/cpus.h"
#include "base/os/file.h"
#include "base/text/fields.h"
#include "events/affinity.h"
#include "events/x86.h"

namespace pmc::events {
namespace {

struct Leaf {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

/// Zeros if the CPU has no such leaf.
Leaf read_leaf(unsigned number) {
  Leaf leaf;
  __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

x86::Vendor read_vendor() {
  const Leaf leaf = read_leaf(0);
  const auto letters = std::bit_cast<std::array<char, 12>>(std::array{leaf.ebx, leaf.edx, leaf.ecx});
  return x86::vendor_named({letters.data(), letters.size()});
}

std::string read_brand() {
  const std::array<Leaf, 3> leaves = {read_leaf(0x80000002), read_leaf(0x80000003), read_leaf(0x80000004)};
  std::array<char, sizeof leaves + 1> letters{};
  std::memcpy(letters.data(), leaves.data(), sizeof leaves);
  std::string brand = letters.data();
  brand.erase(brand.find_last_not_of(' ') + 1);
  return brand.erase(0, brand.find_first_not_of(' '));
}

std::uint32_t read_absent_architectural() {
  const Leaf perfmon = read_leaf(0xa);
  const unsigned listed = perfmon.eax >> 24U;
  return listed >= 32 ? perfmon.ebx : perfmon.ebx | UINT32_MAX << listed;
}

/// Asks each CPU, for kernels that do not tell a hybrid's cores apart.
void sort_cpus_by_cpuid(unsigned model, std::vector<Core>& cores) {
  constexpr unsigned kAtom = 0x20;
  constexpr unsigned kArrowLakeH = 0xc5;
  constexpr unsigned kCrestmontId = 2;
  for (const unsigned cpu : os::online_cpus()) {
    const ScopedAffinity affinity({cpu});
    if (!affinity.applied()) continue;
    const unsigned identity = read_leaf(0x1a).eax;
    std::uint8_t type = identity >> 24U == kAtom ? x86::kEfficientCore : x86::kMainCore;
    if (model == kArrowLakeH && identity == (kAtom << 24U | kCrestmontId)) type = x86::kLowPowerCore;
    cores[type].cpus.push_back(cpu);
  }
}

/// 0 if the kernel has no such PMU.
std::uint32_t read_perf_type(const std::string& pmu) {
  return text::number_in(os::read_line("/sys/bus/event_source/devices/" + pmu + "/type"));
}

std::vector<Core> read_hybrid_cores(unsigned model) {
  std::vector<Core> cores = {{x86::kMainCore, "P-cores", "cpu_core"},
                             {x86::kEfficientCore, "E-cores", "cpu_atom"},
                             {x86::kLowPowerCore, "low-power E-cores", "cpu_lowpower"}};
  bool kernel_knows = false;
  for (Core& core : cores) {
    const std::string folder = "/sys/bus/event_source/devices/" + core.pmu;
    const std::uint32_t type = read_perf_type(core.pmu);
    if (type == 0) continue;
    kernel_knows = true;
    core.perf_type = type;
    core.cpus = os::parse_cpu_list(os::read_line(folder + "/cpus")).value_or(std::vector<unsigned>{});
  }
  if (!kernel_knows) sort_cpus_by_cpuid(model, cores);
  std::erase_if(cores, [](const Core& core) { return core.cpus.empty(); });
  return cores.empty() ? std::vector{Core{}} : cores;
}

}  // namespace

std::unique_ptr<Processor> this_processor() {
  const Leaf version = read_leaf(1);
  const unsigned base_family = version.eax >> 8U & 0xfU;
  x86::Description machine;
  machine.vendor = read_vendor();
  machine.family = base_family + (base_family == 0xf ? version.eax >> 20U & 0xffU : 0);
  machine.model = (version.eax >> 4U & 0xfU) | (base_family >= 6 ? version.eax >> 12U & 0xf0U : 0);
  machine.hypervisor = version.ecx >> 31U != 0;
  machine.smt = os::read_line("/sys/devices/system/cpu/smt/active") == "1";
  machine.brand = read_brand();
  machine.ibs_op_type = read_perf_type("ibs_op");
  machine.ibs_fetch_type = read_perf_type("ibs_fetch");
  if (machine.vendor == x86::Vendor::intel) {
    machine.absent_architectural = read_absent_architectural();
    const bool hybrid = (read_leaf(7).edx >> 15U & 1U) != 0;
    if (hybrid) machine.cores = read_hybrid_cores(machine.model);
  }
  return x86::make_processor(std::move(machine));
}

}  // namespace pmc::events

#endif
