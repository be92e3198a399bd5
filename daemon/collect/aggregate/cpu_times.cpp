// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/aggregate/cpu_times.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <sstream>

#include "base/os/file.h"

namespace pmc::aggregate {

std::vector<CpuTime> parse_cpu_times(const std::string& text, Nanos tick) {
  std::vector<CpuTime> times;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line) && line.starts_with("cpu");) {
    if (std::isdigit(static_cast<unsigned char>(line[3])) == 0) continue;  // The sum of all.
    std::istringstream fields(line.substr(3));
    std::uint32_t cpu = 0;
    std::array<Nanos, 7> ticks{};
    fields >> cpu;
    for (Nanos& field : ticks) fields >> field;
    // Time that a hypervisor took away comes next, and is none of the three.
    const auto [user, nice, system, idle, waiting, interrupts, soft_interrupts] = ticks;
    if (fields) {
      times.push_back({cpu, (user + nice) * tick, (system + interrupts + soft_interrupts) * tick,
                       (idle + waiting) * tick});
    }
  }
  return times;
}

std::vector<CpuTime> CpuClock::lap() {
  return lap(parse_cpu_times(os::read_file("/proc/stat").value_or(""), kSecond / sysconf(_SC_CLK_TCK)));
}

std::vector<CpuTime> CpuClock::lap(const std::vector<CpuTime>& since_boot) {
  // The kernel's idle time can step back a little, so a reading counts only above the highest yet.
  const auto advance = [](Nanos& last, Nanos now) {
    const Nanos step = std::max<Nanos>(now - last, 0);
    last += step;
    return step;
  };
  std::vector<CpuTime> laps;
  for (const CpuTime& now : since_boot) {
    const auto [known, first_sight] = last_.try_emplace(now.cpu, now);
    if (first_sight) continue;
    CpuTime& last = known->second;
    laps.push_back({now.cpu, advance(last.user, now.user), advance(last.kernel, now.kernel),
                    advance(last.idle, now.idle)});
  }
  return laps;
}

}  // namespace pmc::aggregate
