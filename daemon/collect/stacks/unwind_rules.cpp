// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/unwind_rules.h"

namespace pmc::collect {

UnwindRules::Entry& UnwindRules::entry_of(const std::shared_ptr<Image>& image) {
  if (recent_ == nullptr || recent_->image != image) {
    recent_ = &entries_[image.get()];
    recent_->image = image;
  }
  return *recent_;
}

const Unwinding& UnwindRules::of(const std::shared_ptr<Image>& image, Nanos now, bool needs) {
  constexpr Nanos kAskEvery = 10 * kMillisecond;
  Entry& entry = entry_of(image);
  entry.used = now;
  if (entry.unwinding.known || (now < entry.ask_after && (entry.needed || !needs))) return entry.unwinding;
  entry.unwinding = image->unwinding();
  entry.needed = entry.needed || needs;
  entry.ask_after = now + kAskEvery;
  return entry.unwinding;
}

const Unwinding& UnwindRules::refresh(const std::shared_ptr<Image>& image) {
  Entry& entry = entry_of(image);
  if (!entry.unwinding.known) entry.unwinding = image->unwinding();
  return entry.unwinding;
}

void UnwindRules::expire(Nanos now) {
  constexpr Nanos kUnusedFor = 2 * kSecond;
  recent_ = nullptr;
  std::erase_if(entries_, [now](const auto& entry) { return entry.second.used < now - kUnusedFor; });
}

}  // namespace pmc::collect
