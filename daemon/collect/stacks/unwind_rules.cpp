// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/unwind_rules.h"

namespace pmc::collect {

const Unwinding& UnwindRules::of(const std::shared_ptr<Image>& image, Nanos now, bool patient) {
  constexpr Nanos kAskEvery = 10 * kMillisecond;
  if (recent_ == nullptr || recent_->image != image) {
    recent_ = &entries_[image.get()];
    recent_->image = image;
  }
  Entry& entry = *recent_;
  entry.used = now;
  const bool wait = patient && !entry.waited;
  if (entry.unwinding.known || (now < entry.ask_after && !wait)) return entry.unwinding;
  entry.unwinding = image->unwinding(wait);
  entry.waited = entry.waited || wait;
  entry.ask_after = now + kAskEvery;

  return entry.unwinding;
}

void UnwindRules::expire(Nanos now) {
  constexpr Nanos kUnusedFor = 2 * kSecond;
  recent_ = nullptr;
  std::erase_if(entries_, [now](const auto& entry) { return entry.second.used < now - kUnusedFor; });
}

}  // namespace pmc::collect
