// SPDX-License-Identifier: GPL-2.0-or-later
// What counters have counted.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/model/basics.h"

namespace pmc::counting {

/// One event, summed over its threads or CPUs.
struct Reading {
  std::uint64_t count = 0;
  Nanos enabled = 0;  ///< For how long it should have counted.
  Nanos running = 0;  ///< For how long it had a counter.
  Nanos hidden = 0;   ///< A command's CPU time beyond those, which no counter could follow.

  [[nodiscard]] bool scaled() const { return running < enabled; }
  /// Then the count says nothing of the command.
  [[nodiscard]] bool nearly_all_hidden() const { return hidden > 9 * enabled; }
  /// The count, stretched over the time that it missed. Nothing if it missed all of it.
  [[nodiscard]] std::optional<std::uint64_t> total() const;
  [[nodiscard]] const char* why_no_total() const;
  Reading& operator+=(const Reading& other);
};

/// Every event's reading for a stretch of wall time.
struct Readings {
  Nanos duration = 0;
  std::vector<Reading> events;

  Readings operator-(const Readings& earlier) const;
};

/// Adds up the stretches between begin() and the next end(), given readings that only grow.
class Regions {
 public:
  explicit Regions(std::size_t events) { closed_.events.resize(events); }

  /// Does nothing inside a region, and end() nothing outside one.
  void begin(const Readings& now);
  void end(const Readings& now);

  [[nodiscard]] bool inside() const { return opened_.has_value(); }
  [[nodiscard]] std::uint64_t begun() const { return begun_; }
  /// With the region that is still open.
  [[nodiscard]] Readings total(const Readings& now) const;

 private:
  Readings closed_;
  std::optional<Readings> opened_;
  std::uint64_t begun_ = 0;
};

}  // namespace pmc::counting
