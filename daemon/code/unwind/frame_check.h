// SPDX-License-Identifier: GPL-2.0-or-later
// A step by the frame pointer, or by a derived rule, is a guess. This holds each to what the code says.
#pragma once

#include "code/unwind/walk.h"

namespace pmc::unwind {

struct WalkedStack {
  static constexpr size_t kNeverChained = SIZE_MAX;

  std::vector<uint64_t>& frames;
  bool whole = false;
  /// From this frame on, every step went by the frame pointer, whatever the rules say.
  size_t chained_from = kNeverChained;
  /// At the first frame, if they are known: the registers, and the stack from their pointer up.
  const pmcs_registers* registers = nullptr;
  std::span<const std::byte> top;
};

/// As FindCode, for the frame with that index. It returns nothing if the code's rules are not known.
using FindFrame = std::function<std::optional<Code>(size_t index, uint64_t address)>;

/// Drops the frames from a return address that follows no call, and puts in the callers that a step has
/// passed over, where they can be told. Returns whether no frame is missing.
bool check_frames(const WalkedStack& stack, const FindFrame& find);

}  // namespace pmc::unwind
