// SPDX-License-Identifier: GPL-2.0-or-later
// Which unwind table governs an address, as fast as the counting thread needs to know.
#pragma once

#include <memory>
#include <unordered_map>

#include "collect/naming/image.h"

namespace pmc::collect {

/// Remembers each image's answer, which otherwise takes a lock. For the counting thread.
class UnwindRules {
 public:
  /// An answer that is not `known` may be 10 ms old, but not the first time that a walk `needs` it.
  const Unwinding& of(const std::shared_ptr<Image>& image, Nanos now, bool needs);
  /// Null unless a remembered answer is `settled`. Other threads may call this while nothing else is called.
  [[nodiscard]] const Unwinding* settled(const Image* image) const {
    const auto found = entries_.find(image);
    return found != entries_.end() && found->second.unwinding.settled ? &found->second.unwinding : nullptr;
  }
  /// Asks the image now.
  const Unwinding& refresh(const std::shared_ptr<Image>& image);
  /// Lets go of the images that have not been asked about for a while.
  void expire(Nanos now);

 private:
  struct Entry {
    std::shared_ptr<Image> image;
    Unwinding unwinding;
    Nanos used = 0;
    Nanos ask_after = 0;
    bool needed = false;
  };

  Entry& entry_of(const std::shared_ptr<Image>& image);

  std::unordered_map<const Image*, Entry> entries_;
  Entry* recent_ = nullptr;
};

}  // namespace pmc::collect
