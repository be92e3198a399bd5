// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/newcomers.h"

#include <algorithm>
#include <map>

#include "base/model/idle.h"
#include "store/codec/ingest.h"

namespace pmc::store {
namespace {

struct Newcomer {
  OwnerOrModule entry;
  const Task* task = nullptr;  ///< The first that was sampled with it.
  std::uint64_t samples = 0;
  std::size_t turn = 0;
};

/// The owners and modules that were sampled, each once.
class Sampled {
 public:
  explicit Sampled(const Window& window)
      : window_(window), of_task_(window.tasks.size(), kNone), of_module_(window.modules.size(), kNone) {
    for (const Count& count : window.counts) add(count);
    for (const Operation& operation : window.operations) add(operation.count);
  }

  std::vector<Newcomer> all;

 private:
  static constexpr std::size_t kNone = SIZE_MAX;

  void add(const Count& count) {
    const Task& task = window_.tasks.at(count.key.task);
    std::size_t& place = of_task_[count.key.task];
    if (place == kNone) {
      const auto [known, added] = owners_.try_emplace(owner_of(task), all.size());
      if (added) all.push_back({known->first, &task});
      place = known->second;
    }
    all[place].samples += count.samples;
    module_at(count.key.frame, task).samples += count.samples;
    if (count.key.stack == kNoStack) return;
    for (const std::uint32_t frame : window_.stacks.at(count.key.stack).frames) module_at(frame, task);
  }

  Newcomer& module_at(std::uint32_t frame, const Task& task) {
    const std::uint32_t index = window_.functions.at(window_.frames.at(frame).function).module;
    std::size_t& place = of_module_.at(index);
    if (place == kNone) {
      const Module& module = window_.modules[index];
      const auto [known, added] =
          modules_.try_emplace({module.identity, module.name, module.pending}, all.size());
      if (added) all.push_back({with_cut_names(module), &task});
      place = known->second;
    }
    return all[place];
  }

  const Window& window_;
  std::vector<std::size_t> of_task_;
  std::vector<std::size_t> of_module_;
  std::map<Owner, std::size_t> owners_;
  std::map<std::tuple<std::string_view, std::string_view, bool>, std::size_t> modules_;
};

}  // namespace

bool is_users(const Owner& owner) {
  return owner != other_owners() && !(owner.process == kIdleName && owner.cgroup.empty());
}

bool is_users(const Module& module) {
  return module.kind == ModuleKind::file || module.kind == ModuleKind::jit ||
         module.kind == ModuleKind::interpreted;
}

Owner other_owners() {
  return {"[other processes]"};
}

Module other_modules() {
  return {ModuleKind::unknown, "other modules", "[other modules]", "",
          "more modules ran than the store has room to tell apart; raise --max-size"};
}

std::vector<OwnerOrModule> newcomers_in_turn(const Window& window,
                                             const std::function<bool(const OwnerOrModule&)>& is_new) {
  std::vector<Newcomer> newcomers = Sampled(window).all;
  std::erase_if(newcomers, [&](const Newcomer& newcomer) {
    return !std::visit([](const auto& entry) { return is_users(entry); }, newcomer.entry) ||
           !is_new(newcomer.entry);
  });
  std::ranges::stable_sort(newcomers, std::greater<>(), &Newcomer::samples);
  std::map<std::string_view, std::size_t> of_cgroup;
  std::map<std::string_view, std::size_t> of_process;
  for (Newcomer& newcomer : newcomers)
    newcomer.turn = std::max(of_cgroup[newcomer.task->cgroup]++, of_process[newcomer.task->process]++);
  std::ranges::stable_sort(newcomers, {}, &Newcomer::turn);
  std::vector<OwnerOrModule> entries;
  entries.reserve(newcomers.size());
  for (Newcomer& newcomer : newcomers) entries.push_back(std::move(newcomer.entry));
  return entries;
}

}  // namespace pmc::store
