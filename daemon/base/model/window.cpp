// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/model/window.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string_view>

namespace pmc {
namespace {

/// Returns the index that the first of `more` gets.
template <typename Entry>
std::uint32_t move_behind(std::vector<Entry>& table, std::vector<Entry>& more) {
  const auto first = static_cast<std::uint32_t>(table.size());
  std::ranges::move(more, std::back_inserter(table));
  return first;
}

/// The store gives late names only to the windows that it holds already, so `earlier` gets them here.
void give_late_names(Window& earlier, const Window& later) {
  using Code = std::tuple<std::string_view, std::uint64_t, std::uint64_t>;
  const auto code_of = [](const Window& window, const Function& function) {
    return Code(window.modules.at(function.module).identity, function.start, function.size);
  };
  std::map<Code, std::string_view> names;
  for (const Function& late : later.late_names) names.try_emplace(code_of(later, late), late.name);
  for (Function& function : earlier.functions) {
    const auto late = function.named ? names.end() : names.find(code_of(earlier, function));
    if (late == names.end()) continue;
    function.name = late->second;
    function.named = true;
  }
}

/// Likewise for late frames, whose indices are into the tables of `window`.
void give_late_frames(Window& window, const std::vector<LateFrame>& late_frames) {
  using Place = std::tuple<std::string_view, std::string_view, std::uint64_t>;
  std::map<Place, std::uint32_t> functions;
  for (const auto& [pending, frame] : late_frames) {
    const Module& module = window.modules.at(pending);
    functions.try_emplace({module.identity, module.name, frame.offset}, frame.function);
  }
  for (Frame& frame : window.frames) {
    const Module& module = window.modules.at(window.functions.at(frame.function).module);
    if (!module.pending) continue;
    const auto late = functions.find({module.identity, module.name, frame.offset});
    if (late != functions.end()) frame.function = late->second;
  }
}

void merge_event(EventSpan& whole, const EventSpan& piece) {
  const auto& [kind, active, counters] = piece;
  whole.kind = kind;  // The source may have lowered the frequency meanwhile.
  whole.active += active;
  whole.counters += counters;
}

}  // namespace

void add_cpu_time(std::vector<CpuTime>& times, const CpuTime& part) {
  const auto& [cpu, user, kernel, idle] = part;
  auto sum = std::ranges::lower_bound(times, cpu, {}, &CpuTime::cpu);
  if (sum == times.end() || sum->cpu != cpu) sum = times.insert(sum, {.cpu = cpu});
  *sum = {cpu, sum->user + user, sum->kernel + kernel, sum->idle + idle};
}

std::optional<std::size_t> charged_caller(const Window& window, const CountKey& key) {
  if ((key.flags & kInPlumbing) == 0 || key.stack == kNoStack) return std::nullopt;
  const std::vector<std::uint32_t>& callers = window.stacks.at(key.stack).frames;
  for (std::size_t place = 0; place < callers.size(); ++place) {
    if (module_of_frame(window, callers[place]).kind == ModuleKind::interpreted) return place;
  }
  return std::nullopt;
}

std::uint32_t charged_frame(const Window& window, const CountKey& key) {
  const std::optional<std::size_t> caller = charged_caller(window, key);
  return caller ? window.stacks[key.stack].frames[*caller] : key.frame;
}

void add_notes(std::vector<std::string>& notes, const std::vector<std::string>& more) {
  constexpr std::size_t kMostNotes = 8;
  constexpr std::size_t kLongestNote = 512;
  for (const std::string& note : more) {
    if (notes.size() < kMostNotes && note.size() <= kLongestNote && std::ranges::count(notes, note) == 0)
      notes.push_back(note);
  }
}

void merge(Window& whole, Window piece) {
  if (!piece.late_names.empty()) give_late_names(whole, piece);
  // The fields are bound by place, here and above, so that a new one does not compile until it is merged.
  auto& [from, monotonic_from, duration, events, modules, functions, frames, stacks, tasks, counts,
         operations, cpu_times, markers, counters, gaps, late_names, late_frames, notes] = piece;

  whole.duration += duration;
  whole.events.resize(std::max(whole.events.size(), events.size()));
  for (std::size_t event = 0; event < events.size(); ++event) merge_event(whole.events[event], events[event]);
  for (const CpuTime& time : cpu_times) add_cpu_time(whole.cpu_times, time);
  whole.counters += counters;
  move_behind(whole.markers, markers);
  move_behind(whole.gaps, gaps);
  add_notes(whole.notes, notes);

  const std::uint32_t first_module = move_behind(whole.modules, modules);
  for (Function& function : late_names) function.module += first_module;
  move_behind(whole.late_names, late_names);
  for (Function& function : functions) function.module += first_module;
  const std::uint32_t first_function = move_behind(whole.functions, functions);
  for (Frame& frame : frames) frame.function += first_function;
  for (LateFrame& late : late_frames) {
    late.pending += first_module;
    late.frame.function += first_function;
  }
  if (!late_frames.empty()) give_late_frames(whole, late_frames);
  move_behind(whole.late_frames, late_frames);
  const std::uint32_t first_frame = move_behind(whole.frames, frames);
  for (Stack& stack : stacks) {
    for (std::uint32_t& frame : stack.frames) frame += first_frame;
  }
  const std::uint32_t first_stack = move_behind(whole.stacks, stacks);
  const std::uint32_t first_task = move_behind(whole.tasks, tasks);

  const auto shift = [&](CountKey& key) {
    key.task += first_task;
    key.frame += first_frame;
    if (key.stack != kNoStack) key.stack += first_stack;
  };
  for (Count& count : counts) shift(count.key);
  move_behind(whole.counts, counts);
  for (Operation& operation : operations) {
    shift(operation.count.key);
    if (is_branch(operation.outcome)) operation.target += first_frame;
  }
  move_behind(whole.operations, operations);
}

}  // namespace pmc
