// SPDX-License-Identifier: GPL-2.0-or-later
// The raw stream's fields, listed once for both its writer and its reader.
#pragma once

#include <algorithm>
#include <concepts>
#include <string_view>
#include <type_traits>

#include "base/model/window.h"

namespace pmc::raw {

inline constexpr const char* kFormatName = "pmcsample-raw";
/// It rises only if a reader of the last version would misread: new fields and lines are skipped.
inline constexpr int kFormatVersion = 1;

template <typename T, typename Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

/// Calls `field(name, member)` for each member. `names` has commas between them.
void name_fields(auto&& field, std::string_view names, auto&... members) {
  const auto visit = [&]<typename Member>(Member& member) {
    const std::string_view name = names.substr(0, names.find(','));
    names.remove_prefix(std::min(name.size() + 2, names.size()));
    // The fields of these stand among those of their holder.
    if constexpr (Is<Member, EventCounters> || Is<Member, WindowCounters>) {
      each_counter<std::remove_const_t<Member>>(
          [&](const auto& counter) { field(counter.name, member.*counter.member); });
    } else {
      field(name, member);
    }
  };
  (visit(members), ...);
}

/// Visits variables under their own names.
#define PMC_VISIT(...) name_fields(field, #__VA_ARGS__, __VA_ARGS__)

/// Defines each_field() for a struct. Members are bound by place, here and below, so a new one does not
/// compile until it is listed.
#define PMC_FIELDS(Struct, ...)                           \
  void each_field(Is<Struct> auto& whole, auto&& field) { \
    auto& [__VA_ARGS__] = whole;                          \
    PMC_VISIT(__VA_ARGS__);                               \
  }

PMC_FIELDS(MissingEvent, name, reason)
PMC_FIELDS(Run, started, host, boot_id, kernel, cpu, source, backend, reason, scope, missing, notes,
           sees_interrupts, sees_preemption, sees_branches, sees_loads)
PMC_FIELDS(EventKind, name, meaning, unit, period, frequency, precise)
void each_field(Is<Module> auto& whole, auto&& field) {
  auto& [kind, identity, name, path, unnamed_reason, pending, kept_in] = whole;  // A stream keeps no files.
  PMC_VISIT(kind, identity, name, path, unnamed_reason, pending);
}
PMC_FIELDS(Function, module, start, size, name, named)
PMC_FIELDS(Frame, function, offset)
PMC_FIELDS(Stack, frames, truncated)
PMC_FIELDS(Task, pid, tid, process, thread, cgroup, container)
PMC_FIELDS(CpuTime, cpu, user, kernel, idle)
PMC_FIELDS(Marker, time, name, value, pid, uid, trusted)
PMC_FIELDS(Gap, from, duration, reason)

void each_field(Is<EventSpan> auto& span, auto&& field) {
  auto& [kind, active, counters] = span;
  each_field(kind, field);
  PMC_VISIT(active, counters);
}

void each_field(Is<LateFrame> auto& late, auto&& field) {
  auto& [pending, frame] = late;
  PMC_VISIT(pending);
  each_field(frame, field);
}

void each_field(Is<Operation> auto& operation, auto&& field) {
  auto& [sum, outcome, target, data, latency] = operation;
  auto& [key, count, total, squares] = sum;
  auto& [task, frame, stack, cpu, event, mode, context, flags] = key;
  PMC_VISIT(cpu, event, mode, context, flags, task, frame, outcome, target, data, count, total, squares,
            latency);
  if (stack != kNoStack || !std::is_const_v<std::remove_reference_t<decltype(operation)>>) PMC_VISIT(stack);
}

/// Its counts are left out: its `unsampled` list and the lines that follow it add up to them.
void each_field(Is<Window> auto& window, auto&& field) {
  auto& [from, monotonic_from, duration, events, modules, functions, frames, stacks, tasks, counts,
         operations, cpu_times, markers, counters, gaps, late_names, late_frames, notes] = window;
  PMC_VISIT(from, monotonic_from, duration, events, modules, functions, frames, stacks, tasks, cpu_times,
            markers, counters, gaps, late_names, late_frames, operations, notes);
}

/// Of a count without samples, which no sample's line can stand for.
void each_field(Is<Count> auto& unsampled, auto&& field) {
  auto& [key, samples, total, squares] = unsampled;
  auto& [task, frame, stack, cpu, event, mode, context, flags] = key;
  PMC_VISIT(cpu, event, mode, context, task, frame, total);
}

/// A line for one sample.
struct SampleLine {
  std::uint64_t sequence = 0;
  std::uint64_t tsc = 0;
  Nanos time = 0;
  std::uint64_t weight = 0;
  CountKey key;
  std::uint32_t repeats = 1;
};

void each_field(Is<SampleLine> auto& line, auto&& field) {
  auto& [sequence, tsc, time, weight, key, repeats] = line;
  auto& [task, frame, stack, cpu, event, mode, context, flags] = key;
  PMC_VISIT(sequence, tsc, time, cpu, event, weight, mode, context, flags, task, frame);
  constexpr bool kIsRead = !std::is_const_v<std::remove_reference_t<decltype(line)>>;
  if (stack != kNoStack || kIsRead) PMC_VISIT(stack);
  if (repeats != 1 || kIsRead) PMC_VISIT(repeats);
}

/// The words for an enumeration, in the order of its numbers.
template <typename Enum>
inline constexpr auto kWords = nullptr;
template <>
inline constexpr auto kWords<Mode> = kModeNames;
template <>
inline constexpr auto kWords<Context> = kContextNames;
template <>
inline constexpr auto kWords<Outcome> = kOutcomeNames;
template <>
inline constexpr auto kWords<Unit> = std::array{"count", "ns"};
template <>
inline constexpr auto kWords<ModuleKind> =
    std::array{"unknown",          "file", "kernel",    "kernel_module", "vdso", "jit",
               "kernel_generated", "idle", "unsampled", "interpreted"};

}  // namespace pmc::raw
