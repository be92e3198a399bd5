// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/runtimes/runtime_walk.h"

#include <fmt/core.h>

#include <algorithm>

namespace pmc::collect {
namespace {

/// After this, a runtime whose frames are never found is taken for a build that pmcsample does not know.
constexpr Nanos kFramesExpectedAfter = kSecond;
/// With those that were inlined, which the process's own tables list.
constexpr std::size_t kMostLocations = 4096;

void copy_frames(const RuntimeInstance& instance, const RuntimeStack& stack,
                 std::vector<pmcs_runtime_frame>& frames) {
  frames.resize(stack.kind == instance.layout.kind ? stack.frames.size() / sizeof(pmcs_runtime_frame) : 0);
  const auto bytes = std::as_writable_bytes(std::span(frames));
  std::copy_n(stack.frames.begin(), bytes.size(), bytes.begin());
}

}  // namespace

bool ask_about(RuntimeProcess& process, const Sample& sample, std::vector<pmcs_runtime_frame>& scratch) {
  RuntimeInstance* instance = process.instance();
  if (instance == nullptr) return false;
  const SampledStack& stack = *sample.stack;
  copy_frames(*instance, stack.runtime, scratch);
  if (stack.end == SampledStack::End::slice) {
    ByteCursor slice(stack.slice);
    const auto registers = slice.take<pmcs_registers>();
    runtimes::MemoryCopy copy(registers.value[PMCS_REGISTER_SP], slice.rest());
    instance->runtime.list_suspects(instance->layout, registers, copy, scratch);
    // The part that it shares with another sample is as it was in that one.
    if (stack.outer) {
      runtimes::MemoryCopy outer(copy.span().end, std::span(stack.outer->slice).last(stack.shared_bytes));
      instance->runtime.list_suspects(instance->layout, {}, outer, scratch);
    }
  }
  bool any = false;
  for (const pmcs_runtime_frame& frame : scratch)
    any = process.require(instance->code.entry_of(frame, sample.time), frame, sample.time) != nullptr || any;
  return any;
}

void RuntimeWalk::begin(RuntimeProcess* process, const Sample& sample) {
  process_ = process != nullptr && process->update() != RuntimeProcess::State::no_runtime ? process : nullptr;
  instance_ = process_ != nullptr ? process_->instance() : nullptr;
  if (process_ == nullptr) return;
  sample_ = &sample;
  process_->try_attaching(sample.time);
  awaited_ = process_->running_attempt();
  frames_.clear();
  entries_.clear();
  if (instance_ == nullptr) return;
  copy_frames(*instance_, sample.stack->runtime, frames_);
  // The module may have gone through the runtime's code by frame pointers, before it knew better.
  may_walk_ = std::cmp_equal(
      std::ranges::count_if(sample.stack->user, [this](std::uint64_t address) { return owns(address); }),
      frames_.size());
}

const KnownCode::Entry* RuntimeWalk::look_up(const pmcs_runtime_frame& frame) {
  KnownCode::Entry& entry = instance_->code.entry_of(frame, sample_->time);
  if (auto job = process_->require(entry, frame, sample_->time)) awaited_ = std::move(job);
  return instance_->code.holds(entry, frame, sample_->time) ? &entry : nullptr;
}

bool RuntimeWalk::walk(pmcs_registers& registers, std::uint64_t stack_address, ByteSpan stack,
                       std::size_t room, std::vector<std::uint64_t>& frames) {
  const auto find = [this](const pmcs_runtime_frame& frame) {
    const KnownCode::Entry* entry = look_up(frame);
    return entry != nullptr ? std::optional(entry->rule) : std::nullopt;
  };
  runtimes::MemoryCopy copy(stack_address, stack);
  return may_walk_ &&
         instance_->runtime.walk(instance_->layout, find, copy, registers, room, frames, frames_);
}

std::shared_ptr<RuntimeJob> RuntimeWalk::awaited() {
  if (process_ == nullptr) return nullptr;
  for (std::size_t index = entries_.size(); index < frames_.size(); ++index)
    entries_.push_back(look_up(frames_[index]));
  // One round of questions is to serve the whole stack.
  if (awaited_) ask_about(*process_, *sample_, suspects_);
  return std::exchange(awaited_, nullptr);
}

bool RuntimeWalk::explain_absence(std::span<const std::uint64_t> native) {
  const Attempt* attempt = process_->last_attempt();
  if (attempt == nullptr) return true;
  std::set<std::string>& notes = process_->services().notes;
  if (!attempt->attachment.problem.empty()) return notes.insert(attempt->attachment.problem), true;
  const bool interprets = std::ranges::any_of(native, [&](std::uint64_t address) {
    return std::ranges::any_of(attempt->evaluator,
                               [&](const runtimes::Span& part) { return part.contains(address); });
  });
  if (!interprets) return true;
  const Nanos expected =
      (instance_ != nullptr ? instance_->attached->ended : process_->mapping.time) + kFramesExpectedAfter;
  if (sample_->time < expected || (instance_ != nullptr && instance_->has_shown_frames) ||
      (instance_ == nullptr && attempt->began < expected))
    return false;
  notes.insert(
      fmt::format("{} frames are missing for a process in which pmcsample does not find its threads' states; "
                  "please report how it was built",
                  process_->runtime()->traits().language));
  return true;
}

bool RuntimeWalk::finish(std::span<const std::uint64_t> native, bool whole, const Locate& locate,
                         std::vector<CodeLocation>& locations) {
  native_.clear();
  for (std::size_t index = 0; index < native.size(); ++index)
    native_.push_back(owns(native[index]) && !frames_.empty() ? CodeLocation() : locate(index));
  const bool generates_code = instance_ != nullptr && instance_->runtime.traits().generates_code;
  if (instance_ == nullptr || (frames_.empty() && !generates_code && !instance_->has_shown_frames)) {
    std::ranges::move(native_, std::back_inserter(locations));
    return explain_absence(native) && whole;
  }
  const RuntimeStack& walked = sample_->stack->runtime;
  const auto file_of = [this](std::size_t index) {
    return native_[index].image ? native_[index].image->path() : "";
  };
  slots_.clear();
  const bool is_complete = instance_->runtime.interleave(
      instance_->layout,
      {native, file_of, whole, instance_->attached->evaluator, frames_, walked.calls, walked.whole}, slots_);
  RuntimeServices& services = process_->services();
  for (const auto& [kind, index] : slots_) {
    using enum runtimes::Slot::Kind;
    if (locations.size() >= kMostLocations) return false;
    // A later reading may have been taken in since the entry was looked up.
    if (kind == runtime && entries_[index] != nullptr &&
        instance_->code.holds(*entries_[index], frames_[index], sample_->time)) {
      entries_[index]->locate(frames_[index], locations);
    } else if (kind == runtime) {
      locations.push_back({services.functions.unnamed(instance_->runtime)});
    } else if (kind == host) {
      locations.push_back({services.functions.host(instance_->runtime)});
    } else {
      locations.push_back(kind == lost ? CodeLocation() : std::move(native_[index]));
    }
  }
  instance_->has_shown_frames = instance_->has_shown_frames || !frames_.empty();
  const std::string& note = instance_->attached->attachment.note;
  if (!frames_.empty() && !note.empty()) services.notes.insert(note);
  return whole && is_complete;
}

}  // namespace pmc::collect
