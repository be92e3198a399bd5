// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel's code. A location in it holds the absolute address, which goes no further than naming.
#pragma once

#include <map>
#include <memory>

#include "base/model/record.h"
#include "collect/naming/image.h"

namespace pmc::collect {

/// The counting thread calls all but wait().
class KernelImages : NonCopyable {
 public:
  KernelImages();
  ~KernelImages();

  void apply(const KernelCode& code);
  void apply(const SidebandLoss& loss);
  CodeLocation locate(std::uint64_t address, Nanos time);
  /// Saves waking. A kernel module that is loaded for only a moment is then more likely to go unnamed.
  void look_seldom(bool seldom);
  /// Waits for the symbols that prepared images have asked for.
  void wait();

 private:
  class Watch;
  class Interval;
  class Generated;
  const std::shared_ptr<Interval>& interval_at(Nanos time);

  std::shared_ptr<Watch> watch_;
  std::shared_ptr<Interval> core_;
  std::shared_ptr<Interval> quiet_;
  std::shared_ptr<Interval> changing_;
  std::map<std::uint64_t, std::shared_ptr<Generated>> generated_;  ///< By start.
};

}  // namespace pmc::collect
