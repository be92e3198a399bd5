// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "code/worker/protocol.h"

namespace pmc::code {

/// The CPU time after which a name stays mangled. Those of real programs take microseconds.
inline constexpr Nanos kDemangleLimit = 50 * kMillisecond;
/// A request or a reply ends with the name that passes this size.
inline constexpr std::size_t kDemangleBatchBytes = 128U << 10U;

struct DemangleReply {
  std::vector<std::string> names;  ///< For the first few of the request, or all.
  bool last_ran_away = false;
  Nanos cpu_time = 0;
};
PMC_MESSAGE(DemangleReply, names, last_ran_away, cpu_time)

struct DemangleRequest {
  static constexpr std::string_view kName = "demangle";
  static constexpr Limits kLimits{.queue = Queue::demangle, .reply = 2 * kDemangleBatchBytes};
  using Reply = DemangleReply;

  std::vector<std::string> names;
  Nanos limit = kDemangleLimit;  ///< For each name.

  [[nodiscard]] bool accepts(const Reply& reply) const {
    return !reply.names.empty() && reply.names.size() <= names.size();
  }
};
PMC_MESSAGE(DemangleRequest, names, limit)

}  // namespace pmc::code
