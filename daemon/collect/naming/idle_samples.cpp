// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/idle_samples.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "base/model/idle.h"

namespace pmc::collect {
namespace {

/// An idle CPU waits at one instruction or in a short loop, and interrupts run all over the kernel. So
/// where code has no names, a block of this many bytes is taken for the wait
constexpr std::uint64_t kIdleBlockBytes = 256;
/// if it has at least this part of the idle task's samples.
constexpr double kIdleBlockShare = 0.05;

class IdleSorter {
 public:
  explicit IdleSorter(Tally& tally) : locations_(tally.locations), window_(tally.window) {
    for (const Count& count : window_.counts) {
      if (count.key.context != Context::idle) continue;
      samples_by_event_[count.key.event] += count.samples;
      samples_by_block_[block_of(count.key)] += count.samples;
    }
    for (const auto& [event, samples] : samples_by_event_) {
      if (window_.events[event].kind.unit == Unit::nanoseconds) find_unlisted_routine(event);
    }
  }

  void sort(CountKey& key, bool knows_contexts) {
    if (key.mode != Mode::kernel || window_.tasks[key.task].pid != 0) return;
    if (!knows_contexts) key.context = context_of(key);
    if (key.context == Context::idle) {
      key.frame = idle_frame(key.frame);
      key.task = task_named(kIdleName, idle_task_);
    } else if (window_.tasks[key.task].process == kIdleName) {
      key.task = task_named(kInterruptsName, interrupts_task_);
    }
  }

 private:
  using Block = std::pair<std::uint16_t, std::uint64_t>;

  [[nodiscard]] Block block_of(const CountKey& key) const {
    return {key.event, locations_[key.frame].offset / kIdleBlockBytes};
  }

  Clue clue_at(std::uint32_t frame) {
    const std::uint32_t index = window_.frames[frame].function;
    const auto [known, added] = clues_.try_emplace(index);
    if (added) known->second = clue_in(window_.functions[index].name, window_.functions[index].named);
    return known->second;
  }

  /// A hypervisor or a new driver may idle in a function that no list has. The known routines then fall far
  /// short of the idle time that the kernel accounts for, and one other function has about that much.
  void find_unlisted_routine(std::uint16_t event) {
    std::map<std::uint32_t, double> times;  // By function.
    std::set<std::uint32_t> cpus;
    double explained = 0;
    for (const Count& count : window_.counts) {
      if (count.key.context != Context::idle || count.key.event != event) continue;
      cpus.insert(count.key.cpu);
      const auto time = static_cast<double>(count.total);
      const Context context = context_of(count.key);
      if (context == Context::idle) explained += time;
      if (context == Context::unknown) times[window_.frames[count.key.frame].function] += time;
    }
    double accounted = 0;
    for (const CpuTime& time : window_.cpu_times)
      accounted += cpus.contains(time.cpu) ? static_cast<double>(time.idle) : 0;
    if (times.empty() || 2 * explained >= accounted) return;
    const auto& [function, time] =
        *std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; });
    if (time >= accounted / 2 && time <= accounted * 2) clues_[function] = Clue::idle_too;
  }

  Context context_of(const CountKey& key) {
    std::vector<Clue> clues{clue_at(key.frame)};
    if (clues.front() == Clue::unnamed &&
        static_cast<double>(samples_by_block_[block_of(key)]) <
            kIdleBlockShare * static_cast<double>(samples_by_event_[key.event])) {
      clues.front() = Clue::none;
    }
    if (key.stack != kNoStack) {
      for (const std::uint32_t frame : window_.stacks[key.stack].frames) clues.push_back(clue_at(frame));
    }
    return context_by_clues(key.context, clues);
  }

  std::uint32_t idle_frame(std::uint32_t frame) {
    const auto [known, added] = frames_.try_emplace(frame, window_.frames.size());
    if (added) {
      const Frame origin = window_.frames[frame];
      window_.frames.push_back({idle_function(origin.function), origin.offset});
    }
    return known->second;
  }

  std::uint32_t idle_function(std::uint32_t index) {
    const auto [known, added] = functions_.try_emplace(index, window_.functions.size());
    if (!added) return known->second;
    if (!module_) {
      module_ = window_.modules.size();
      window_.modules.push_back(idle_module());
    }
    Function function = window_.functions[index];
    if (!function.named) {
      function.name = kIdleName;
      window_.modules[*module_].unnamed_reason = window_.modules[function.module].unnamed_reason;
    }
    function.module = *module_;
    window_.functions.push_back(std::move(function));
    return known->second;
  }

  std::uint32_t task_named(const char* name, std::optional<std::uint32_t>& index) {
    if (!index) {
      index = window_.tasks.size();
      window_.tasks.push_back({0, 0, name, name});
    }
    return *index;
  }

  const std::vector<CodeLocation>& locations_;
  Window& window_;
  std::map<std::uint16_t, std::uint64_t> samples_by_event_;
  std::map<Block, std::uint64_t> samples_by_block_;
  std::unordered_map<std::uint32_t, Clue> clues_;               ///< By function.
  std::unordered_map<std::uint32_t, std::uint32_t> frames_;     ///< From the kernel's to those of [idle].
  std::unordered_map<std::uint32_t, std::uint32_t> functions_;  ///< Likewise.
  std::optional<std::uint32_t> module_;
  std::optional<std::uint32_t> idle_task_;
  std::optional<std::uint32_t> interrupts_task_;
};

}  // namespace

void set_idle_apart(Tally& tally, bool knows_contexts) {
  IdleSorter sorter(tally);
  for (Count& count : tally.window.counts) sorter.sort(count.key, knows_contexts);
  for (Operation& operation : tally.window.operations) sorter.sort(operation.count.key, knows_contexts);
}

}  // namespace pmc::collect
