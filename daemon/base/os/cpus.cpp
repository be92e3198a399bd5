// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/cpus.h"

#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/os/file.h"
#include "base/text/fields.h"

namespace pmc::os {
namespace {

std::vector<unsigned> listed_cpus(const std::string& file, int count_without_sysfs) {
  if (auto cpus = parse_cpu_list(read_line("/sys/devices/system/cpu/" + file))) return *cpus;
  std::vector<unsigned> cpus(static_cast<std::size_t>(std::max(1L, sysconf(count_without_sysfs))));
  std::iota(cpus.begin(), cpus.end(), 0U);
  return cpus;
}

}  // namespace

std::optional<std::vector<unsigned>> parse_cpu_list(std::string_view list) {
  std::set<unsigned> cpus;
  for (std::size_t at = 0; at <= list.size();) {
    const std::string_view item = list.substr(at, list.find(',', at) - at);
    const std::size_t dash = item.find('-');
    const auto first = text::as_number<unsigned>(item.substr(0, dash));
    const auto last =
        dash == std::string_view::npos ? first : text::as_number<unsigned>(item.substr(dash + 1));
    if (!first || !last || *last < *first || *last >= kMaxCpus) return std::nullopt;
    for (unsigned cpu = *first; cpu <= *last; ++cpu) cpus.insert(cpu);
    at += item.size() + 1;
  }
  return std::vector<unsigned>(cpus.begin(), cpus.end());
}

std::string format_cpu_list(const std::vector<unsigned>& cpus) {
  std::string list;
  for (std::size_t first = 0; first < cpus.size();) {
    std::size_t last = first;
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    list += (list.empty() ? "" : ",") + std::to_string(cpus[first]);
    if (last > first) list += "-" + std::to_string(cpus[last]);
    first = last + 1;
  }
  return list;
}

std::vector<unsigned> online_cpus() {
  return listed_cpus("online", _SC_NPROCESSORS_ONLN);
}

std::vector<unsigned> present_cpus() {
  return listed_cpus("present", _SC_NPROCESSORS_CONF);
}

std::vector<unsigned> possible_cpus() {
  return listed_cpus("possible", _SC_NPROCESSORS_CONF);
}

}  // namespace pmc::os
