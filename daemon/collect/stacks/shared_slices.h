// SPDX-License-Identifier: GPL-2.0-or-later
// The outer part of a thread's stack seldom changes, so copies that have to wait can share it.
#pragma once

#include <map>
#include <memory>

#include "base/model/record.h"

namespace pmc::collect {

class SharedSlices {
 public:
  /// Takes from the sample's slice the ending that it has in common with its thread's latest whole one, and
  /// returns how many bytes that was. A slice with under half in common stays whole.
  std::size_t share(Sample& sample);

 private:
  std::map<std::uint32_t, std::shared_ptr<const SampledStack>> latest_whole_;  ///< By thread.
};

/// Makes a slice whole again, which it must be for a walk. Returns how many bytes it has gained.
std::size_t restore_slice(Sample& sample);

}  // namespace pmc::collect
