// SPDX-License-Identifier: GPL-2.0-or-later
// From an event that was asked for to its encodings on one machine and driver, or the reason for none.
#pragma once

#include <string>

#include "events/plan.h"
#include "events/probe.h"
#include "events/processor.h"
#include "events/spec.h"

namespace pmc::events {

inline constexpr std::string_view kUserOnlyNote =
    "only user mode is counted; kernel mode needs root, or sysctl kernel.perf_event_paranoid=1";

struct Resolution {
  Event event;          ///< Without its period and group.
  std::string lacking;  ///< If not empty, why the event cannot be had.
};

class Resolver {
 public:
  /// Tries a few events to learn what the machine and this user's rights allow.
  Resolver(const Processor& processor, Driver driver, Probe& probe);

  Resolution resolve(const Spec& spec);

  /// Why the event's samples cannot carry branch records; empty if they can.
  std::string why_no_branches(Event event);

  /// The errno with which even a user-mode software event was refused, or 0.
  [[nodiscard]] int refusal() const { return refusal_; }
  [[nodiscard]] bool user_only() const { return user_only_; }

 private:
  [[nodiscard]] std::string why_not_offered(const Spec& spec) const;
  [[nodiscard]] Recipe recipe_for(const Spec& spec, const Core& core) const;
  std::string why_not_counted(const Event& event, const Encoding& encoding);
  void resolve_hardware(const Spec& spec, Resolution& result);

  const Processor* processor_;
  Driver driver_;
  Probe* probe_;
  int refusal_ = 0;
  bool user_only_ = false;
  std::string no_counters_;  ///< Why no hardware event can be had; empty if some can.
};

}  // namespace pmc::events
