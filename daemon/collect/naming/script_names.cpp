// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/script_names.h"

#include "base/os/clock.h"
#include "base/os/process_tree.h"

namespace pmc::collect {

// A user can make the reading of a process's arguments hang, and so holds up only that user's others.
std::shared_ptr<const process::Script> ScriptNames::read(std::uint32_t pid, const std::string& name,
                                                         Nanos delay) {
  const std::optional<std::uint32_t> user = process::is_interpreter(name) ? os::user_of(pid) : std::nullopt;
  if (!user) return nullptr;
  auto script = std::make_shared<process::Script>();
  const auto job = [script, pid, name] {
    script->name = process::read_script(pid, name);
    script->known = true;
  };
  return readers_.post(*user, job, delay) ? script : nullptr;
}

void ScriptNames::notice(const Rename& exec) {
  // The kernel renames a process a moment before it has the new arguments.
  constexpr Nanos kTimeForExec = 5 * kMillisecond;
  constexpr std::size_t kMostNoticed = 4096;
  if (noticed_.size() >= kMostNoticed) return;
  if (auto script =
          read(exec.pid, exec.name, std::max<Nanos>(0, exec.time + kTimeForExec - os::monotonic_now())))
    noticed_[{exec.time, exec.pid}] = std::move(script);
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
