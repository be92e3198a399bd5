// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/ingest.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text/name_length.h"
#include "store/codec/assembly.h"
#include "store/codec/folding.h"

namespace pmc::store {
namespace {

constexpr std::uint32_t kNotYet = UINT32_MAX;
/// A node takes about 50 bytes while its window is stored.
constexpr std::size_t kMostWindowNodes = 400'000;

template <typename Item>
void sort_distinct(std::vector<Item>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

template <typename Item>
std::uint32_t place_in(const std::vector<Item>& sorted, const Item& item) {
  return static_cast<std::uint32_t>(std::lower_bound(sorted.begin(), sorted.end(), item) - sorted.begin());
}

/// Calls `use` with the function, whose name is cut if need be.
template <typename Use>
auto with_cut_name(const Function& function, const Use& use) {
  if (function.name.size() <= text::kMaxNameLength) return use(function);
  return use(Function{function.module, function.start, function.size, text::cut_name(function.name),
                      function.named});
}

/// The functions that the window's counts and operations use, in the order in which they first do.
std::vector<std::uint32_t> used_functions(const Window& window) {
  std::vector<std::uint32_t> used;
  std::vector<std::uint8_t> frames_met(window.frames.size());
  std::vector<bool> functions_met(window.functions.size());
  std::vector<bool> stacks_met(window.stacks.size());
  const auto meet = [&](std::uint32_t frame) {
    if (std::exchange(frames_met.at(frame), 1) != 0) return;
    const std::uint32_t function = window.frames[frame].function;
    if (!functions_met.at(function)) used.push_back(function);
    functions_met[function] = true;
  };
  const auto meet_all = [&](const CountKey& key) {
    meet(key.frame);
    if (key.stack == kNoStack || stacks_met.at(key.stack)) return;
    stacks_met[key.stack] = true;
    const std::vector<std::uint32_t>& frames = window.stacks[key.stack].frames;
    std::for_each(frames.rbegin(), frames.rend(), meet);
  };
  for (const Count& count : window.counts) {
    if (count.samples != 0 || count.total != 0) meet_all(count.key);
  }
  for (const Operation& operation : window.operations) {
    if (operation.count.samples == 0) continue;
    meet_all(operation.count.key);
    if (is_branch(operation.outcome)) meet(operation.target);
  }
  return used;
}

/// Passes a window's late frames and late names on.
class LateCode {
 public:
  LateCode(const Window& window, Interner& interner) : window_(window), interner_(interner) {}

  void join_frames() {
    for (const auto& [pending, frame] : window_.late_frames) {
      // The sampler may have given up on that file before, and left the offset bare in the real module.
      for (const bool still_pending : {true, false})
        join(find_module(pending, still_pending), frame.offset, 0, window_.functions.at(frame.function));
    }
  }

  void join_names() {
    for (const Function& late : window_.late_names)
      join(find_module(late.module, false), late.start, late.size,
           {late.module, late.start, late.size, late.name});
  }

 private:
  void join(Id from, std::uint64_t start, std::uint64_t size, const Function& real) {
    if (from == 0) return;
    with_cut_name(
        real, [&](const Function& cut) { interner_.join(from, start, size, cut_module(cut.module), cut); });
  }

  Id find_module(std::uint32_t index, bool pending) {
    const auto [id, first] = ids_.try_emplace({index, pending});
    if (first) {
      Module module = cut_module(index);
      module.pending = pending;
      id->second = interner_.find_module(module);
    }
    return id->second;
  }

  const Module& cut_module(std::uint32_t index) {
    const auto [module, first] = modules_.try_emplace(index);
    if (first) module->second = with_cut_names(window_.modules.at(index));
    return module->second;
  }

  const Window& window_;
  Interner& interner_;
  std::map<std::uint32_t, Module> modules_;
  std::map<std::pair<std::uint32_t, bool>, Id> ids_;
};

/// Gives IDs to those of a window's names that its counts use.
class Translation {
 public:
  Translation(const Window& window, Interner& interner)
      : window_(window),
        functions_(window.functions.size()),
        sites_(window.frames.size(), kNotYet),
        stacks_(window.stacks.size(), kNotYet) {
    std::vector<std::uint32_t> used = used_functions(window);
    std::vector<Id> modules(window.modules.size());
    for (const std::uint32_t index : used) {
      const std::uint32_t module = window.functions[index].module;
      if (modules.at(module) == 0) modules[module] = interner.module(with_cut_names(window.modules[module]));
      has_pending_code_ = has_pending_code_ || window.modules[module].pending;
    }
    // A module's new functions get neighbouring IDs, so that one entry can later stand for them all.
    std::ranges::stable_sort(used, {}, [&](std::uint32_t index) {
      return module_code(modules[window.functions[index].module], window.functions[index].named);
    });
    for (const std::uint32_t index : used) {
      const Interned entry = with_cut_name(window.functions[index], [&](const Function& function) {
        return interner.function(modules[function.module], function);
      });
      functions_[index] = entry.id;
      module_codes_.emplace_back(entry.id, entry.module_code);
    }
    std::ranges::sort(module_codes_);
  }

  [[nodiscard]] Site site(std::uint32_t frame_index) const {
    const Frame& frame = window_.frames[frame_index];
    return {functions_[frame.function], frame.offset - window_.functions[frame.function].start};
  }

  std::uint32_t stack(std::uint32_t index) {
    if (index == kNoStack) return kNoStack;
    std::uint32_t& node = stacks_.at(index);
    if (node != kNotYet) return node;
    has_stacks_ = true;
    return node = descend(window_.stacks[index], SIZE_MAX);
  }

  /// For a load, after the last count. Once the trie is full, its callers are folded whole.
  std::uint32_t stack_of_load(std::uint32_t index) {
    if (index == kNoStack || !has_stacks_) return kNoStack;
    if (stacks_.at(index) != kNotYet || tree_.trie.nodes().size() <= kMostWindowNodes) return stack(index);
    return child(window_.stacks[index].truncated ? kTruncatedRoot : kWholeRoot, tree_.site({}));
  }

  /// For a count that is charged to the caller at that place in its stack.
  std::uint32_t stack_through(const CountKey& key, std::size_t charged) {
    has_stacks_ = true;
    return child(descend(window_.stacks[key.stack], charged), site_number(key.frame));
  }

  /// Folds the rarest stacks of the entries so far, if the trie is full.
  void bound_stacks(std::vector<Entry>& entries) {
    if (tree_.trie.nodes().size() <= kMostWindowNodes) return;
    last_children_ = decltype(last_children_)();
    fold_stacks(tree_, entries, {}, {kMostWindowNodes / 2});
    std::ranges::fill(sites_, kNotYet);
    std::ranges::fill(stacks_, kNotYet);
  }

  [[nodiscard]] Id module_code_of(Id function) const {
    return std::ranges::lower_bound(module_codes_, std::pair<Id, Id>(function, 0))->second;
  }

  [[nodiscard]] bool has_pending_code() const { return has_pending_code_; }
  [[nodiscard]] Stacks stacks() const { return has_stacks_ ? tree_.stacks() : Stacks(); }

 private:
  std::uint32_t site_number(std::uint32_t frame) {
    std::uint32_t& known = sites_.at(frame);
    if (known == kNotYet) known = tree_.site(site(frame));
    return known;
  }

  std::uint32_t child(std::uint32_t node, std::uint32_t site) {
    // Stacks share most of their calls with the latest one that passed the same caller.
    last_children_.resize(tree_.trie.nodes().size());
    auto& [last_site, last_child] = last_children_[node];
    if (last_child == kWholeRoot || last_site != site) last_child = tree_.trie.child(node, last_site = site);
    return last_child;
  }

  std::uint32_t descend(const Stack& stack, std::size_t charged) {
    std::uint32_t node = stack.truncated ? kTruncatedRoot : kWholeRoot;
    for (std::size_t depth = stack.frames.size(); depth-- > 0;)
      node = child(node, depth == charged ? tree_.site(kChargedSite) : site_number(stack.frames[depth]));
    return node;
  }

  const Window& window_;
  std::vector<Id> functions_;
  std::vector<std::pair<Id, Id>> module_codes_;  ///< Sorted by function.
  std::vector<std::uint32_t> sites_;
  std::vector<std::uint32_t> stacks_;
  StacksBuilder tree_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> last_children_;  ///< By node: a site, and its node.
  bool has_stacks_ = false;
  bool has_pending_code_ = false;
};

/// Fills the detail's threads and their CPUs, and returns each task's place among the threads.
std::vector<std::uint32_t> list_thread_cpus(const Window& window, Interner& interner, Detail& detail) {
  std::vector<Thread> of_task;
  of_task.reserve(window.tasks.size());
  for (const Task& task : window.tasks)
    of_task.push_back({interner.owner(owner_of(task)), task.pid, task.tid, text::cut_name(task.thread)});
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

}  // namespace

Owner owner_of(const Task& task) {
  return {text::cut_name(task.process), text::cut_name(task.container), text::cut_name(task.cgroup)};
}

Module with_cut_names(const Module& module) {
  Module cut = module;
  for (std::string* name : {&cut.identity, &cut.name, &cut.path, &cut.unnamed_reason}) {
    if (name->size() > text::kMaxNameLength) *name = text::cut_name(*name);
  }
  return cut;
}

Ingested ingest(const Window& window, Interner& interner) {
  // A late name is not for this window's own unnamed code, which may be other code at the same address.
  LateCode before(window, interner);
  before.join_frames();
  before.join_names();

  Ingested result;
  WindowStats stats{window.duration,  1,           window.markers.size(), window.counters, {},
                    window.cpu_times, window.gaps, window.notes};
  for (const auto& [kind, active, counters] : window.events)
    stats.events.push_back({interner.event(kind), active, counters});
  add_stats(result.summary.stats, stats);  // It adds up what the window lists twice.
  Detail& detail = result.detail;
  const std::vector<std::uint32_t> threads = list_thread_cpus(window, interner, detail);

  Translation translation(window, interner);
  if (translation.has_pending_code()) LateCode(window, interner).join_frames();
  const auto locate = [&](const CountKey& key) {
    const std::optional<std::size_t> charged = charged_caller(window, key);
    const Site site = translation.site(charged ? window.stacks[key.stack].frames[*charged] : key.frame);
    const ThreadCpu thread_cpu{threads.at(key.task), key.cpu};
    const GroupKey group{stats.events.at(key.event).event,
                         detail.threads[thread_cpu.thread].owner,
                         {key.mode, key.context, static_cast<std::uint8_t>(key.flags & ~kInPlumbing)},
                         site.function};
    return EntryKey{group, site.offset, place_in(detail.thread_cpus, thread_cpu),
                    charged ? translation.stack_through(key, *charged) : translation.stack(key.stack)};
  };
  std::vector<Entry> entries;
  entries.reserve(window.counts.size());
  for (const Count& count : window.counts) {
    if (count.samples != 0 || count.total != 0) entries.push_back({locate(count.key), weighed(count)});
    translation.bound_stacks(entries);
  }
  for (const auto& [count, outcome, target, data, latency] : window.operations) {
    if (count.samples == 0) continue;
    CountKey stackless = count.key;
    const std::uint32_t stack = translation.stack_of_load(std::exchange(stackless.stack, kNoStack));
    const EntryKey place = locate(stackless);
    const Site to = is_branch(outcome) ? translation.site(target) : Site();
    detail.operations.push_back(
        {{place.group, place.offset, outcome, to, data, place.thread_cpu, latency != 0, stack},
         weighed(count),
         latency});
  }
  sort_and_add_up(detail.operations);
  coalesce_entries(entries);
  assemble(entries, detail);
  detail.stacks = translation.stacks();

  result.summary.groups = detail.groups;
  for (Group& group : result.summary.groups)
    group.key.code = result.module_codes.emplace_back(translation.module_code_of(group.key.code));
  add_equal_neighbours(result.summary.groups);  // That leaves little to sort.
  sort_and_add_up(result.summary.groups);
  return result;
}

}  // namespace pmc::store
