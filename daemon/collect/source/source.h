// SPDX-License-Identifier: GPL-2.0-or-later
// Where records come from: the module, or perf_event_open.
#pragma once

#include <cstdint>
#include <vector>

#include "base/model/event.h"
#include "base/model/record.h"
#include "base/os/poller.h"
#include "collect/source/scope.h"

namespace pmc::source {

class Device;
class Lineage;
class RateControl;
class RuntimeWalker;

struct StackSettings {
  enum class Mode { none, frame_pointers, unwind };
  Mode mode = Mode::none;
  std::uint32_t depth = 1024;
  /// The most of a stack that is copied for unwinding. If none is given, it is as much as the rings bear.
  std::optional<std::uint32_t> bytes;
};

struct Settings {
  Scope scope;
  std::vector<Event> events;
  /// Samples carry every event's advance, and periods are exact: for counter traces.
  bool counter_values = false;
  StackSettings stacks;
  /// The share of the machine that profiling may take. With one, RateControl::slow_down() may be called.
  std::optional<double> cap;
  bool idle_wanted = true;  ///< If not, a source need not sample idle CPUs.
  bool exact_cuts =
      false;  ///< Every wait is counted up to each cut, however young it is and whatever that costs.
};

/// Constructing one claims the counters and begins to collect side-band records; destroying it
/// lets go of both. It is for one thread at a time.
class Source : NonCopyable {
 public:
  virtual ~Source() = default;

  /// Makes `poller` wake when a ring fills up.
  virtual void wake(os::Poller& poller) = 0;

  /// Tells a source of whole CPUs whose samples will be kept. That changes only between its calls.
  virtual void follow(const Lineage& /*lineage*/) {}

  /// Starts with rotation group 0.
  virtual void start() = 0;
  virtual void select_group(std::uint32_t group) = 0;
  /// Comes before stop(). Draining is to go on for as long as it holds records back.
  virtual void prepare_to_stop() {}
  /// When it returns, every sample is in a ring.
  virtual void stop() = 0;

  /// Appends what the rings hold. Only the records of one ring are in time order.
  virtual void drain(std::vector<Record>& records) = 0;
  /// Whether that left some rings for the next call, as there was much.
  [[nodiscard]] virtual bool is_midway() const { return false; }
  /// If it has yet to give records of a time that has passed: the earliest such time.
  [[nodiscard]] virtual std::optional<Nanos> holds_back() const { return std::nullopt; }
  /// A window ends. Appends the Loss, Throttle and Starvation since the last call, dated `time`.
  virtual void report_counters(Nanos time, std::vector<Record>& records) = 0;

  /// The device that takes unwind tables, if it walks stacks by them. It expires with the source.
  [[nodiscard]] virtual std::weak_ptr<Device> uploads() const { return {}; }
  /// Null unless it unwinds stacks.
  [[nodiscard]] virtual std::shared_ptr<RuntimeWalker> runtime_walker() const { return nullptr; }
  /// It lives as long as the source.
  virtual RateControl* rate_control() { return nullptr; }
  /// Where it had to make do with less than the settings ask for.
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }
};

}  // namespace pmc::source
