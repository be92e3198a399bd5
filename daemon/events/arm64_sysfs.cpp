// SPDX-License-Identifier: GPL-2.0-or-later
// Describes an arm64 machine. Programs cannot read the PMU's registers, but the driver shows them in sysfs.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/os/cpus.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "events/arm64.h"
#include "events/arm64_designs.h"
#include "events/arm64_names.h"

namespace pmc::events::arm64 {
namespace {

std::vector<unsigned> read_cpus(const std::string& path) {
  return os::parse_cpu_list(os::read_line(path)).value_or(std::vector<unsigned>{});
}

/// Sets the cluster's design, traits and family, by the first of its CPUs that is online.
void identify(const std::string& sysfs, Cluster& cluster) {
  cluster.design = "arm64";
  for (const unsigned cpu : cluster.core.cpus) {
    const std::string text =
        os::read_line(fmt::format("{}/devices/system/cpu/cpu{}/regs/identification/midr_el1", sysfs, cpu));
    if (text.empty()) continue;
    const std::uint64_t midr = std::strtoull(text.c_str(), nullptr, 16);
    const std::uint64_t implementer = midr >> 24U & 0xffU, part = midr >> 4U & 0xfffU;
    const auto known = std::ranges::find(designs(), implementer << 12U | part, &Design::identity);
    if (known == designs().end()) {
      cluster.design = fmt::format("arm64 implementer {:#x} part {:#x}", implementer, part);
    } else {
      cluster.design = known->name;
      cluster.traits = known->traits;
      const bool before_r0p3 = (midr >> 20U & 0xfU) == 0 && (midr & 0xfU) < 3;
      cluster.topdown_family =
          known->topdown_family == "neoverse-n2" && before_r0p3 ? "neoverse-n2-early" : known->topdown_family;
    }
    return;
  }
}

/// The driver shows just the events that the CPU's PMCEID registers list, each as "event=0x0011".
std::set<std::uint16_t> read_listed(const std::string& pmu) {
  std::set<std::uint16_t> listed;
  constexpr std::string_view kKey = "event=";
  for (const std::string& name : os::list_folder(pmu + "/events")) {
    const std::string text = os::read_line(fmt::format("{}/events/{}", pmu, name));
    if (text.starts_with(kKey)) listed.insert(std::strtoul(text.c_str() + kKey.size(), nullptr, 16));
  }
  return listed;
}

/// Only a core's PMU has a file `cpus`; those of caches and buses have `cpumask`.
std::vector<Cluster> read_clusters(const std::string& sysfs) {
  std::vector<Cluster> clusters;
  const std::string devices = sysfs + "/bus/event_source/devices/";
  for (const std::string& name : os::list_folder(devices)) {
    const std::string path = devices + name;
    Core core{.pmu = name, .cpus = read_cpus(path + "/cpus")};
    if (core.cpus.empty() || !is_pmu_name(core.pmu)) continue;
    core.perf_type = std::strtoul(os::read_line(path + "/type").c_str(), nullptr, 10);
    clusters.push_back({.core = std::move(core), .listed = read_listed(path)});
  }
  std::ranges::sort(clusters, {}, [](const Cluster& cluster) { return cluster.core.cpus.front(); });
  return clusters;
}

/// No register tells, so this goes by what the firmware calls the machine.
bool seems_virtual(const std::string& sysfs) {
  const std::string names = os::read_line(sysfs + "/firmware/devicetree/base/compatible") +
                            os::read_line(sysfs + "/class/dmi/id/sys_vendor") +
                            os::read_line(sysfs + "/class/dmi/id/product_name");
  constexpr std::array kSigns{"dummy-virt", "QEMU", "KVM", "Virtual", "VMware", "Compute Engine"};
  return !os::read_line(sysfs + "/hypervisor/type").empty() ||
         std::ranges::any_of(kSigns, [&](const char* sign) { return names.find(sign) != std::string::npos; });
}

}  // namespace

Description read_description(const std::string& sysfs) {
  std::vector<Cluster> clusters = read_clusters(sysfs);
  std::vector<unsigned> unserved = read_cpus(sysfs + "/devices/system/cpu/online");
  for (const Cluster& cluster : clusters)
    std::erase_if(unserved, [&](unsigned cpu) { return std::ranges::binary_search(cluster.core.cpus, cpu); });
  if (clusters.empty() || !unserved.empty()) clusters.push_back({.core = {.cpus = unserved}});

  std::uint8_t type = 0;
  for (Cluster& cluster : clusters) {
    identify(sysfs, cluster);
    cluster.core.type = type++;
    cluster.core.label = cluster.design + " cores";
  }
  if (clusters.size() == 1) clusters.front().core = {.pmu = clusters.front().core.pmu};
  return {std::move(clusters), seems_virtual(sysfs)};
}

}  // namespace pmc::events::arm64

#if defined(__aarch64__)
std::unique_ptr<pmc::events::Processor> pmc::events::this_processor() {
  return arm64::make_processor(arm64::read_description("/sys"));
}
#endif
