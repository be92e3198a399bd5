// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>

#include "base/model/error.h"

namespace pmc::code {

/// A call to a worker brought no reply. The text is "cause; remedy", in which "it" is the call's input.
class WorkerError : public Error {
 public:
  enum class Cause : std::uint8_t {
    cancelled,    ///< The client is stopping, or its deadline has passed.
    unavailable,  ///< No worker could be started, or somebody else killed it.
    blocked,      ///< It waited too long for a filesystem.
    cpu,
    memory,
    crashed,  ///< It died, or broke the protocol.
    refused,  ///< The handler threw an Error, and the text is that error's. The worker lives on.
  };

  WorkerError(Cause why, const std::string& line) : Error(line), cause(why) {}

  /// Whether the same input may fare better later.
  [[nodiscard]] bool temporary() const { return cause <= Cause::blocked; }

  Cause cause;
};

}  // namespace pmc::code
