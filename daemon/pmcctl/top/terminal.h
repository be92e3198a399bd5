// SPDX-License-Identifier: GPL-2.0-or-later
// The terminal on standard input and output, through ncurses.
#pragma once

#include <optional>

#include "base/model/basics.h"
#include "pmcctl/top/screen.h"

namespace pmc::top {

/// Takes on the user's character set, so call it before any thread starts. Throws UsageError unless
/// both streams are a terminal.
void prepare_terminal();

/// It takes the whole screen over, and gives it back when it ends.
class Terminal : NonCopyable {
 public:
  /// Throws Error for a type of terminal that cannot do it.
  Terminal();
  ~Terminal();

  /// As it is now, also after the window was resized.
  Size size();
  void draw(const Screen& screen);
  /// A key that was typed; it does not wait.
  std::optional<Key> next_key();
};

}  // namespace pmc::top
