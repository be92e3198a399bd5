// SPDX-License-Identifier: GPL-2.0-or-later
// What all runtimes together may use. Each budget is divided by user, and then by runtime.
#pragma once

#include <cstddef>

#include "base/model/basics.h"

namespace pmc::collect {

struct JitLimits {
  /// Bytes of the entries that have been read. What does not fit is read again when it is needed.
  std::size_t memory = 8U << 20U;
  /// Open files, where each runtime counts for one at least. At most a third of the process's limit is used.
  std::size_t descriptors = 8192;
  /// Bytes of the names in one window. The other names follow in later windows.
  std::size_t window_names = 2U << 20U;
  /// Stored addresses that wait for a name.
  std::size_t waiting = 32768;
  /// Runtimes that are looked at as often as they deserve. Beyond that, looks are spread out.
  std::size_t closely_watched = 64;
  /// Bytes that are parsed in a second, once `reading_burst` is used up.
  std::size_t reading_rate = 16U << 20U;
  std::size_t reading_burst = 256U << 20U;
  /// Stacks are walked, so unwind rules are read too.
  bool with_rules = false;

  /// Stacks bring many more addresses into a window.
  static JitLimits for_sampling(bool with_stacks) {
    if (!with_stacks) return {};
    return {.memory = 16U << 20U, .window_names = 4U << 20U, .waiting = 65536, .with_rules = true};
  }
};

}  // namespace pmc::collect
