// SPDX-License-Identifier: GPL-2.0-or-later
// What a driver can really count on this machine, now.
#pragma once

#include <memory>
#include <vector>

#include "base/model/event.h"
#include "events/plan.h"

namespace pmc::events {

class Probe : NonCopyable {
 public:
  virtual ~Probe() = default;

  /// 0 if the driver accepts the event, else perf_event_open's errno.
  virtual int try_open(const Event& event, const Encoding& encoding) = 0;
  /// Whether these encodings, all for one type of core, can count at the same time.
  virtual bool fit(const std::vector<Encoding>& encodings) = 0;
  /// Whether a trial shows that a counter of cycles raises no interrupt when it overflows.
  virtual bool drops_overflows(const Encoding& /*cycles*/) { return false; }
  /// The most samples a second that the driver lets an event take.
  virtual std::uint32_t highest_sample_rate() { return UINT32_MAX; }
};

/// Asks the kernel, by opening events on the calling thread.
std::unique_ptr<Probe> make_perf_probe();

/// Works it out from the counters that each event may use.
std::unique_ptr<Probe> make_counter_probe(const std::array<Counters, kCoreTypes>& cores);

}  // namespace pmc::events
