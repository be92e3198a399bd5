// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/script_names.h"

#include "base/os/clock.h"

namespace pmc::collect {

void ScriptNames::notice(const Rename& exec) {
  // The kernel renames a process a moment before it has the new arguments.
  constexpr Nanos kTimeForExec = 5 * kMillisecond;
  constexpr std::size_t kMostNoticed = 4096;
  if (!process::is_interpreter(exec.name) || noticed_.size() >= kMostNoticed) return;
  const auto script = std::make_shared<process::Script>();
  const auto read = [script, exec] {
    script->name = process::read_script(exec.pid, exec.name);
    script->known = true;
  };
  if (readers_.post(exec.pid, read, std::max<Nanos>(0, exec.time + kTimeForExec - os::monotonic_now())))
    noticed_[{exec.time, exec.pid}] = script;
}

std::shared_ptr<const process::Script> ScriptNames::take(const Rename& exec) {
  auto entry = noticed_.extract({exec.time, exec.pid});
  return entry ? std::move(entry.mapped()) : nullptr;
}

void ScriptNames::supervise(Nanos released) {
  readers_.supervise();
  noticed_.erase(noticed_.begin(), noticed_.lower_bound({released - kMinute, 0}));
}

}  // namespace pmc::collect
