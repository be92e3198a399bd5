// SPDX-License-Identifier: GPL-2.0-or-later
// Made-up records of the test's own process, whose files an Attribution may therefore open.
#pragma once

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/os/clock.h"
#include "collect/naming/attribution.h"
#include "unit/naming/program.h"

namespace pmc::testing {

struct SampledProcess {
  static constexpr std::uint64_t kFileBase = 0x10'0000'0000;
  static constexpr std::uint64_t kJitBase = 0x20'0000'0000;

  SampledProcess() { feed(Rename{now, pid, pid, true, "app"}); }

  void feed(const Record& record) {
    attribution.notice(record);
    attribution.apply(record);
  }
  static Mapping mapping_of(const std::string& path) {
    struct stat status {};
    REQUIRE(stat(path.c_str(), &status) == 0);
    return {.start = kFileBase,
            .length = 1 << 20,
            .device_major = major(status.st_dev),
            .device_minor = minor(status.st_dev),
            .inode = status.st_ino,
            .path = path};
  }
  /// Without a path, it is a runtime's memory.
  void map(Mapping mapping = {.start = kJitBase, .length = 1 << 20}) {
    mapping.time = ++now;
    mapping.pid = mapping.tid = pid;
    feed(mapping);
  }
  Sample sample() { return {.time = ++now, .pid = pid, .tid = pid}; }
  CodeLocation locate(std::uint64_t address, Mode mode = Mode::user) {
    return attribution.locate(sample(), address, mode);
  }
  Window named(std::vector<CodeLocation> locations) {
    Tally tally{.locations = std::move(locations)};
    attribution.name(tally);
    return tally.window;
  }

  const std::uint32_t pid = getpid();
  /// Later than any file that the test has written, whose times are only as fine as a clock tick.
  Nanos now = os::monotonic_now() + 100 * kMillisecond;
  collect::Attribution attribution{{.whole_machine = false, .unwind_tables = true}};
};

using Labels = std::vector<std::string>;

/// "MODULE FUNCTION+OFFSET" for each frame.
inline Labels labels_of(const Window& window) {
  Labels labels;
  for (const Frame& frame : window.frames) {
    const Function& function = window.functions.at(frame.function);
    labels.push_back(fmt::format("{} {}+{}", window.modules.at(function.module).name, function.name,
                                 frame.offset - function.start));
  }
  return labels;
}

}  // namespace pmc::testing
