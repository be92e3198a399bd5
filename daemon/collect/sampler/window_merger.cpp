// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/window_merger.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "collect/aggregate/aggregator.h"

namespace pmc::collect {
namespace {

/// Returns the index that the first of `more` gets.
template <typename Entry>
std::uint32_t move_behind(std::vector<Entry>& table, std::vector<Entry>& more) {
  const auto base = static_cast<std::uint32_t>(table.size());
  std::move(more.begin(), more.end(), std::back_inserter(table));
  return base;
}

void join_tables(Window& whole, Window& piece) {
  const std::uint32_t modules = move_behind(whole.modules, piece.modules);
  for (Function& function : piece.functions) function.module += modules;
  for (Function& function : piece.late_names) function.module += modules;
  move_behind(whole.late_names, piece.late_names);
  const std::uint32_t functions = move_behind(whole.functions, piece.functions);
  for (Frame& frame : piece.frames) frame.function += functions;
  const std::uint32_t frames = move_behind(whole.frames, piece.frames);
  for (Stack& stack : piece.stacks) {
    for (std::uint32_t& frame : stack.frames) frame += frames;
  }
  const std::uint32_t stacks = move_behind(whole.stacks, piece.stacks);
  const std::uint32_t tasks = move_behind(whole.tasks, piece.tasks);
  for (Count& count : piece.counts) {
    count.key.task += tasks;
    count.key.frame += frames;
    if (count.key.stack != kNoStack) count.key.stack += stacks;
  }
  move_behind(whole.counts, piece.counts);
  for (Operation& operation : piece.operations) {
    operation.count.key.task += tasks;
    operation.count.key.frame += frames;
    if (is_branch(operation.outcome)) operation.target += frames;
  }
  move_behind(whole.operations, piece.operations);
}

void join_ledgers(Window& whole, Window& piece) {
  whole.duration += piece.duration;
  for (std::size_t event = 0; event < piece.events.size(); ++event) {
    EventSpan& sum = whole.events.at(event);
    const EventSpan& part = piece.events[event];
    sum.active += part.active;
    sum.throttled += part.throttled;
    sum.late += part.late;
    for (std::size_t reason = 0; reason < kLossReasons; ++reason) sum.lost.at(reason) += part.lost.at(reason);
  }
  for (const CpuTime& part : piece.cpu_times) {
    const auto sum = std::ranges::find(whole.cpu_times, part.cpu, &CpuTime::cpu);
    if (sum == whole.cpu_times.end()) {
      whole.cpu_times.push_back(part);
    } else {
      *sum = {part.cpu, sum->user + part.user, sum->kernel + part.kernel, sum->idle + part.idle};
    }
  }
  move_behind(whole.markers, piece.markers);
  whole.markers_dropped += piece.markers_dropped;
  move_behind(whole.gaps, piece.gaps);
}

}  // namespace

std::optional<Window> WindowMerger::add(Window piece, Nanos length) {
  const bool marked = std::ranges::any_of(piece.markers, &Marker::trusted);
  // A function's name takes the room of several counts.
  entries_ += piece.counts.size() + piece.frames.size() + 4 * (piece.functions.size() + piece.tasks.size());
  entries_ += 2 * piece.operations.size();
  for (const Stack& stack : piece.stacks) entries_ += 1 + stack.frames.size() / 8;
  if (open_) {
    join_tables(*open_, piece);
    join_ledgers(*open_, piece);
  } else {
    open_ = std::move(piece);
  }
  const bool due =
      marked || open_->duration >= length - length / 20 || entries_ >= aggregate::Aggregator::kMostEntries;
  return due ? flush() : std::nullopt;
}

std::optional<Window> WindowMerger::flush() {
  entries_ = 0;
  return std::exchange(open_, std::nullopt);
}

std::optional<Nanos> WindowMerger::open_since() const {
  return open_ ? std::optional(open_->monotonic_from) : std::nullopt;
}

}  // namespace pmc::collect
