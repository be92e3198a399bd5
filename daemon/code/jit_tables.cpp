// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit_tables.h"

namespace pmc::code {

std::shared_ptr<symbols::JitNames> JitTables::find(TableId id) {
  const std::lock_guard lock(mutex_);
  const auto found = runtimes_.find(id);
  return found != runtimes_.end() ? found->second : nullptr;
}

void JitTables::read(TableId id, const JitUpdate& update) {
  auto runtime = find(id);
  if (!runtime) {
    runtime = std::make_shared<symbols::JitNames>(memory_);
    const std::lock_guard lock(mutex_);
    runtimes_[id] = runtime;
  }
  runtime->read(update);
}

std::optional<Names> JitTables::name(TableId id, std::span<const Lookup> lookups) {
  const auto runtime = find(id);
  return runtime ? std::optional(runtime->name(lookups)) : std::nullopt;
}

void JitTables::forget(TableId id) {
  std::unique_lock lock(mutex_);
  const auto forgotten = runtimes_.extract(id);
  lock.unlock();  // Freeing names may close a scratch file.
}

}  // namespace pmc::code
