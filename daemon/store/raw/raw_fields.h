// SPDX-License-Identifier: GPL-2.0-or-later
// The raw stream's fields, listed once for both its writer and its reader.
#pragma once

#include <concepts>
#include <type_traits>

#include "base/model/window.h"

namespace pmc::raw {

inline constexpr const char* kFormatName = "pmcsample-raw";
/// It rises only if a reader of the last version would misread: new fields and lines are skipped.
inline constexpr int kFormatVersion = 1;

template <typename T, typename Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

// Each calls `field(name, member)` for every member.

void each_field(Is<MissingEvent> auto& event, auto&& field) {
  field("name", event.name);
  field("reason", event.reason);
}

void each_field(Is<Run> auto& run, auto&& field) {
  field("started", run.started);
  field("host", run.host);
  field("boot_id", run.boot_id);
  field("kernel", run.kernel);
  field("cpu", run.cpu);
  field("source", run.source);
  field("backend", run.backend);
  field("reason", run.reason);
  field("scope", run.scope);
  field("missing", run.missing);
  field("notes", run.notes);
  field("sees_interrupts", run.sees_interrupts);
  field("sees_preemption", run.sees_preemption);
  field("sees_branches", run.sees_branches);
  field("sees_loads", run.sees_loads);
}

void each_counter_field(auto& counters, auto&& field) {
  each_counter<std::remove_cvref_t<decltype(counters)>>(
      [&](const auto& counter) { field(counter.name, counters.*counter.member); });
}

// The members of a span and a window are bound by place, so that a new one does not compile until it is
// listed.
void each_field(Is<EventSpan> auto& span, auto&& field) {
  auto& [kind, active, counters] = span;
  auto& [name, meaning, unit, period, frequency, precise] = kind;
  field("name", name);
  field("meaning", meaning);
  field("unit", unit);
  field("period", period);
  field("frequency", frequency);
  field("precise", precise);
  field("active", active);
  each_counter_field(counters, field);
}

void each_field(Is<Module> auto& module, auto&& field) {
  field("kind", module.kind);
  field("identity", module.identity);
  field("name", module.name);
  field("path", module.path);
  field("unnamed_reason", module.unnamed_reason);
}

void each_field(Is<Function> auto& function, auto&& field) {
  field("module", function.module);
  field("start", function.start);
  field("size", function.size);
  field("name", function.name);
  field("named", function.named);
}

void each_field(Is<Frame> auto& frame, auto&& field) {
  field("function", frame.function);
  field("offset", frame.offset);
}

void each_field(Is<Stack> auto& stack, auto&& field) {
  field("frames", stack.frames);
  field("truncated", stack.truncated);
}

void each_field(Is<Task> auto& task, auto&& field) {
  field("pid", task.pid);
  field("tid", task.tid);
  field("process", task.process);
  field("thread", task.thread);
  field("cgroup", task.cgroup);
  field("container", task.container);
}

void each_field(Is<CpuTime> auto& time, auto&& field) {
  field("cpu", time.cpu);
  field("user", time.user);
  field("kernel", time.kernel);
  field("idle", time.idle);
}

void each_field(Is<Marker> auto& marker, auto&& field) {
  field("time", marker.time);
  field("name", marker.name);
  field("value", marker.value);
  field("pid", marker.pid);
  field("uid", marker.uid);
  field("trusted", marker.trusted);
}

void each_field(Is<Gap> auto& gap, auto&& field) {
  field("from", gap.from);
  field("duration", gap.duration);
  field("reason", gap.reason);
}

void each_field(Is<Operation> auto& operation, auto&& field) {
  auto& count = operation.count;
  field("cpu", count.key.cpu);
  field("event", count.key.event);
  field("mode", count.key.mode);
  field("context", count.key.context);
  field("flags", count.key.flags);
  field("task", count.key.task);
  field("frame", count.key.frame);
  field("outcome", operation.outcome);
  field("target", operation.target);
  field("data", operation.data);
  field("count", count.samples);
  field("total", count.total);
  field("squares", count.squares);
  field("latency", operation.latency);
}

/// Its counts are left out: its `unsampled` list and the lines that follow it add up to them.
void each_field(Is<Window> auto& window, auto&& field) {
  auto& [from, monotonic_from, duration, events, modules, functions, frames, stacks, tasks, counts,
         operations, cpu_times, markers, counters, gaps, late_names] = window;
  field("from", from);
  field("monotonic_from", monotonic_from);
  field("duration", duration);
  field("events", events);
  field("modules", modules);
  field("functions", functions);
  field("frames", frames);
  field("stacks", stacks);
  field("tasks", tasks);
  field("cpu_times", cpu_times);
  field("markers", markers);
  each_counter_field(counters, field);
  field("gaps", gaps);
  field("late_names", late_names);
  field("operations", operations);
}

/// Of a count without samples, which no sample's line can stand for.
void each_field(Is<Count> auto& unsampled, auto&& field) {
  field("cpu", unsampled.key.cpu);
  field("event", unsampled.key.event);
  field("mode", unsampled.key.mode);
  field("context", unsampled.key.context);
  field("task", unsampled.key.task);
  field("frame", unsampled.key.frame);
  field("total", unsampled.total);
}

/// A line for one sample.
struct SampleLine {
  std::uint64_t sequence = 0;
  std::uint64_t tsc = 0;
  Nanos time = 0;
  std::uint64_t weight = 0;
  CountKey key;
};

void each_field(Is<SampleLine> auto& line, auto&& field) {
  field("sequence", line.sequence);
  field("tsc", line.tsc);
  field("time", line.time);
  field("cpu", line.key.cpu);
  field("event", line.key.event);
  field("weight", line.weight);
  field("mode", line.key.mode);
  field("context", line.key.context);
  field("flags", line.key.flags);
  field("task", line.key.task);
  field("frame", line.key.frame);
  if (line.key.stack != kNoStack || !std::is_const_v<std::remove_reference_t<decltype(line)>>) {
    field("stack", line.key.stack);
  }
}

// The words for enumerations, in the order of their numbers.
constexpr const auto& words_for(Mode /*unused*/) {
  return kModeNames;
}
constexpr const auto& words_for(Context /*unused*/) {
  return kContextNames;
}
constexpr const auto& words_for(Outcome /*unused*/) {
  return kOutcomeNames;
}
inline constexpr std::array kUnitWords{"count", "ns"};
constexpr const auto& words_for(Unit /*unused*/) {
  return kUnitWords;
}
inline constexpr std::array kModuleKindWords{"unknown",   "file",       "kernel",           "kernel_module",
                                             "vdso",      "jit",        "kernel_generated", "idle",
                                             "unsampled", "interpreted"};
constexpr const auto& words_for(ModuleKind /*unused*/) {
  return kModuleKindWords;
}

}  // namespace pmc::raw
