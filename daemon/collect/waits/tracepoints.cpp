// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/tracepoints.h"

#include <fmt/core.h>
#include <sys/mount.h>

#include "base/os/fd.h"
#include "base/os/file.h"
#include "base/text/fields.h"

namespace pmc::waits {
namespace {

std::optional<WakeupTracepoint> wakeup_in(const std::string& tracefs) {
  const std::string format = os::read_file(tracefs + "/events/sched/sched_wakeup/format").value_or("");
  const auto number_after = [&](std::string_view words) {
    const std::size_t at = format.find(words);
    return at != std::string::npos ? text::number_in(std::string_view(format).substr(at + words.size())) : 0;
  };
  const WakeupTracepoint found{number_after("\nID: "), number_after(" pid;\toffset:")};
  return found.id != 0 && found.tid_offset != 0 ? std::optional(found) : std::nullopt;
}

}  // namespace

std::optional<WakeupTracepoint> find_wakeup_tracepoint() {
  for (const char* usual : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    if (const auto found = wakeup_in(usual)) return found;
  }
  // This mount is in no folder, and ends with its descriptor.
  const os::Fd filesystem(fsopen("tracefs", FSOPEN_CLOEXEC));
  if (!filesystem || fsconfig(filesystem.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
    return std::nullopt;
  const os::Fd top(fsmount(filesystem.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY));
  return top ? wakeup_in(fmt::format("/proc/self/fd/{}", top.get())) : std::nullopt;
}

}  // namespace pmc::waits
