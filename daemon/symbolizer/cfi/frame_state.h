// SPDX-License-Identifier: GPL-2.0-or-later
// What a frame program has said so far, and how that becomes a rule.
#pragma once

#include <pmcsample/unwind_table.h>

#include <cstdint>

#include "base/byte_cursor.h"
#include "code/unwind/machine.h"

namespace pmc::unwind {

/// DWARF's CFA.
struct FrameAddress {
  enum class Form : uint8_t { unsupported, direct, indirect, plt };

  Form form = Form::unsupported;
  uint64_t base = 0;
  int64_t offset = 0;
  /// indirect: added to the word. plt: the place in each stub from which one more word is on the stack.
  uint64_t extra = 0;
};

struct FrameState {
  FrameAddress address;
  pmcs_saved pc{};
  pmcs_saved fp{};
  pmcs_saved base{};
  bool is_outermost = false;
  bool switches_stacks = false;  ///< the caller's stack pointer is not simply the frame's address
};

constexpr pmcs_saved kLostRegister{.how = PMCS_SAVED_LOST};
constexpr uint64_t kPltStubBytes = 16;

/// Gives kLostRegister for what does not fit.
pmcs_saved make_saved(pmcs_saved_how how, uint64_t base, int64_t offset);

/// These know the few DWARF expressions that compilers, linkers and the C library write.
FrameAddress decode_frame_expression(ByteSpan expression);
pmcs_saved decode_saved_expression(ByteSpan expression);

/// glibc's lazy binding on arm64 leaves out of its frame the two words that the PLT has pushed. The sign is
/// a return address above the frame. make_rule() adds them.
bool lacks_words_of_plt(const FrameState& state);

/// A PLT's form gives the rule for the start of a stub.
pmcs_unwind_rule make_rule(FrameState state, bool is_signal_frame, const Machine& machine);

}  // namespace pmc::unwind
