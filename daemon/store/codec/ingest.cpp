// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/ingest.h"

#include <algorithm>

#include "store/codec/assembly.h"

namespace pmc::store {
namespace {

constexpr std::uint32_t kNotYet = UINT32_MAX;

template <typename Item>
void sort_distinct(std::vector<Item>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

template <typename Item>
std::uint32_t place_in(const std::vector<Item>& sorted, const Item& item) {
  return static_cast<std::uint32_t>(std::lower_bound(sorted.begin(), sorted.end(), item) - sorted.begin());
}

/// Gives IDs to those of a window's names that its counts use.
class Translation {
 public:
  Translation(const Window& window, Interner& interner)
      : window_(window),
        interner_(interner),
        modules_(window.modules.size()),
        functions_(window.functions.size()),
        sites_(window.frames.size(), kNotYet),
        stacks_(window.stacks.size(), kNotYet) {}

  Id module(std::uint32_t index) {
    Id& id = modules_.at(index);
    if (id == 0) id = interner_.module(window_.modules[index]);
    return id;
  }

  Site site(std::uint32_t frame_index) {
    const Frame& frame = window_.frames.at(frame_index);
    const Function& function = window_.functions.at(frame.function);
    Id& id = functions_[frame.function];
    if (id == 0) id = interner_.function(module(function.module), function);
    return {id, frame.offset - function.start};
  }

  std::uint32_t stack(std::uint32_t index) {
    if (index == kNoStack) return kNoStack;
    std::uint32_t& node = stacks_.at(index);
    if (node != kNotYet) return node;
    has_stacks_ = true;
    const Stack& stack = window_.stacks[index];
    node = stack.truncated ? kTruncatedRoot : kWholeRoot;
    for (std::size_t depth = stack.frames.size(); depth-- > 0;) {
      std::uint32_t& known = sites_.at(stack.frames[depth]);
      if (known == kNotYet) known = tree_.site(site(stack.frames[depth]));
      // Stacks share most of their calls with the latest one that passed the same caller.
      last_children_.resize(tree_.trie.nodes().size());
      auto& [last_site, last_child] = last_children_[node];
      if (last_child == kWholeRoot || last_site != known)
        last_child = tree_.trie.child(node, last_site = known);
      node = last_child;
    }
    return node;
  }

  /// The module_code() of each function that site() has given an ID, sorted by that.
  std::vector<std::pair<Id, Id>> module_codes() {
    std::vector<std::pair<Id, Id>> codes;
    for (std::size_t index = 0; index < functions_.size(); ++index) {
      const Function& function = window_.functions[index];
      if (functions_[index] != 0)
        codes.emplace_back(functions_[index], module_code(module(function.module), function.named));
    }
    std::ranges::sort(codes);
    return codes;
  }

  [[nodiscard]] Stacks stacks() const { return has_stacks_ ? tree_.stacks() : Stacks(); }

 private:
  const Window& window_;
  Interner& interner_;
  std::vector<Id> modules_;
  std::vector<Id> functions_;
  std::vector<std::uint32_t> sites_;
  std::vector<std::uint32_t> stacks_;
  StacksBuilder tree_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> last_children_;  ///< By node: a site, and its node.
  bool has_stacks_ = false;
};

/// Fills the detail's threads and their CPUs, and returns each task's place among the threads.
std::vector<std::uint32_t> list_thread_cpus(const Window& window, Interner& interner, Detail& detail) {
  std::vector<Thread> of_task;
  of_task.reserve(window.tasks.size());
  for (const Task& task : window.tasks)
    of_task.push_back(
        {interner.owner({task.process, task.container, task.cgroup}), task.pid, task.tid, task.thread});
  detail.threads = of_task;
  sort_distinct(detail.threads);
  std::vector<std::uint32_t> places;
  places.reserve(of_task.size());
  for (const Thread& thread : of_task) places.push_back(place_in(detail.threads, thread));

  Index thread_cpus;
  const auto add_thread_cpu = [&](const CountKey& key) {
    const ThreadCpu thread_cpu{places.at(key.task), key.cpu};
    const auto matches = [&](std::uint32_t known) { return detail.thread_cpus[known] == thread_cpu; };
    if (thread_cpus.find_or_add(mix(mix(0, thread_cpu.thread), thread_cpu.cpu), matches) ==
        detail.thread_cpus.size())
      detail.thread_cpus.push_back(thread_cpu);
  };
  for (const Count& count : window.counts) add_thread_cpu(count.key);
  for (const Operation& operation : window.operations) add_thread_cpu(operation.count.key);
  std::ranges::sort(detail.thread_cpus);
  return places;
}

Amount weighed(const Count& count) {
  if (count.samples == 0) return {.total = count.total};
  const auto total = static_cast<double>(count.total);
  return {count.samples, count.total,
          std::max(count.squares, total * total / static_cast<double>(count.samples))};
}

template <typename Item>
void coalesce(std::vector<Item>& items) {
  std::ranges::sort(items, {}, &Item::key);
  add_equal_neighbours(items);
}

}  // namespace

Ingested ingest(const Window& window, Interner& interner) {
  for (const Function& function : window.late_names) {
    interner.name_late(interner.module(window.modules.at(function.module)), function);
  }
  Ingested result;
  WindowStats stats{window.duration,  1,          window.markers.size(), window.counters, {},
                    window.cpu_times, window.gaps};
  for (const auto& [kind, active, counters] : window.events)
    stats.events.push_back({interner.event(kind), active, counters});
  add_stats(result.summary.stats, stats);  // It adds up what the window lists twice.
  Detail& detail = result.detail;
  const std::vector<std::uint32_t> threads = list_thread_cpus(window, interner, detail);

  Translation translation(window, interner);
  const auto locate = [&](const CountKey& key) {
    const Site site = translation.site(key.frame);
    const ThreadCpu thread_cpu{threads.at(key.task), key.cpu};
    const GroupKey group{stats.events.at(key.event).event,
                         detail.threads[thread_cpu.thread].owner,
                         {key.mode, key.context, key.flags},
                         site.function};
    return EntryKey{group, site.offset, place_in(detail.thread_cpus, thread_cpu),
                    translation.stack(key.stack)};
  };
  std::vector<Entry> entries;
  entries.reserve(window.counts.size());
  for (const Count& count : window.counts) {
    if (count.samples != 0 || count.total != 0) entries.push_back({locate(count.key), weighed(count)});
  }
  for (const auto& [count, outcome, target, data, latency] : window.operations) {
    if (count.samples == 0) continue;
    const EntryKey place = locate(count.key);
    const Site to = is_branch(outcome) ? translation.site(target) : Site();
    detail.operations.push_back(
        {{place.group, place.offset, outcome, to, data, place.thread_cpu, latency != 0},
         weighed(count),
         latency});
  }
  coalesce(detail.operations);
  coalesce_entries(entries);
  assemble(entries, detail);
  detail.stacks = translation.stacks();

  result.summary.groups = detail.groups;
  const std::vector<std::pair<Id, Id>> module_codes = translation.module_codes();
  for (Group& group : result.summary.groups) {
    group.key.code = std::ranges::lower_bound(module_codes, std::pair<Id, Id>(group.key.code, 0))->second;
  }
  coalesce(result.summary.groups);
  return result;
}

}  // namespace pmc::store
