// SPDX-License-Identifier: GPL-2.0-or-later
// Getting out of system calls that another process can keep waiting for ever.
#pragma once

#include <ctime>
#include <optional>
#include <string_view>

#include "base/model/basics.h"

namespace pmc::os {

/// While it lives, a signal interrupts this thread at every `period`, and does nothing else. That ends a wait
/// which no flag can forbid: a write to a pipe whose mode is shared with others, or the close of a socket.
class Interrupter : NonCopyable {
 public:
  explicit Interrupter(Nanos period);
  ~Interrupter();

 private:
  std::optional<timer_t> timer_;
};

/// The period to use while reading or closing a socket that anyone can send to. A message can carry a
/// descriptor that lingers when it is closed, and the kernel closes it in the thread that discards it.
inline constexpr Nanos kLongestLinger = kMillisecond;

/// Says that the program has been told to end and is doing so. A signal that is pending says the same.
void begin_ending();

/// Writes to a pipe, a terminal or a file as write_all() does, however long its reader takes. But a program
/// that is to end gives up on a reader that has taken nothing for a second, with the error ETIMEDOUT,
/// and offers it nothing more.
bool write_to_reader(int fd, std::string_view bytes);

/// Likewise, but gives up on such a reader after a tenth of a second, and whether or not the program is to
/// end.
bool offer_to_reader(int fd, std::string_view bytes);

}  // namespace pmc::os
