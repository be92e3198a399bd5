// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/quick_walker.h"

namespace pmc::collect {

const QuickWalker::Found* QuickWalker::search(std::uint64_t address) {
  constexpr std::size_t kMostRemembered = 8;
  for (const Found& found : found_) {
    if (address >= found.start && address < found.end) return &(last_ = found);
  }
  const process::Range* range = process_->space.find(address);
  if (range == nullptr) {
    // The StackWalker would have the process read again.
    stuck_ = stuck_ || !process_->complete || process_->checked < process_->mappings_lost;
    return nullptr;
  }
  const Unwinding* unwinding =
      range->sampled && process_->is_sure_of(*range, time_) ? rules_.settled(range->image.get()) : nullptr;
  if (unwinding == nullptr) {
    stuck_ = true;
    return nullptr;
  }
  last_ = {range->start, range->end, range->offset - range->start, &range->image, unwinding->table.get()};
  if (found_.size() < kMostRemembered) found_.push_back(last_);
  return &last_;
}

inline const QuickWalker::Found* QuickWalker::find(std::uint64_t address) {
  return address >= last_.start && address < last_.end ? &last_ : search(address);
}

std::optional<unwind::Code> QuickWalker::code_of(std::size_t /*index*/, std::uint64_t address) {
  const Found* found = find(address);
  return found != nullptr ? std::optional(unwind::Code{found->table, address + found->bias}) : std::nullopt;
}

std::optional<QuickWalker::Walk> QuickWalker::walk(const Sample& sample, const process::Process& process) {
  process_ = &process;
  time_ = sample.time;
  stuck_ = false;
  found_.clear();
  last_ = {};
  Walk walk{.first = places_.size(), .whole = find_user_frames(*sample.stack, depth_, *this, frames_)};
  words_.clear();
  for (std::size_t i = first_caller(sample, Mode::user); i < frames_.size() && !stuck_; ++i) {
    const Found* found = find(frames_[i]);
    stuck_ = found == nullptr;
    if (stuck_) break;
    places_.push_back({found->image, frames_[i] + found->bias});
    words_.push_back(reinterpret_cast<std::uintptr_t>(found->image->get()));
    words_.push_back(places_.back().offset);
  }
  if (stuck_) {
    places_.resize(walk.first);
    return std::nullopt;
  }
  walk.count = places_.size() - walk.first;
  words_.push_back(walk.whole ? 1 : 0);
  walk.fingerprint = aggregate::fingerprint_of(words_);
  return walk;
}

}  // namespace pmc::collect
