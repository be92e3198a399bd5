// SPDX-License-Identifier: GPL-2.0-or-later
// The clock by which history ages.
#pragma once

#include <deque>

#include "store/local/database.h"

namespace pmc::store {

/// It runs only while a writer with limits has the store open, and then follows the monotonic clock.
/// So a window's age is never more than its true age, whatever the wall clock has shown.
///
/// Windows that came in another way (from a recording, a stream or an earlier release) are undated.
/// They get the age that the time sampled after them proves, and are on this clock from then on.
class StoreClock {
 public:
  /// `opened` is the monotonic time. It only reads, and may throw Damaged.
  StoreClock(Database& database, Nanos opened);

  /// Takes note of a monotonic time that has come, and returns what this clock showed then.
  Nanos advance_to(Nanos monotonic);
  [[nodiscard]] Nanos now() const { return now_; }

  [[nodiscard]] bool all_dated() const { return undated_.empty(); }
  /// Whether a crash would now cost the history enough of its age to be worth a write.
  [[nodiscard]] bool wants_saving() const { return now_ - saved_ >= kMinute; }

  // Within a transaction: begin(), perhaps date_some(), and save(). Then committed(), if it was.
  void begin() { dating_ = 0; }
  void date_some();
  void save();
  void committed();
  /// For when date_some() meets damage: it goes on singly, and passes over what cannot be written.
  void avoid_damage();

 private:
  struct Undated {
    WindowId id = 0;
    Nanos steady = 0;
  };

  void find_undated(WindowId last_dated);

  Database* database_;
  Nanos opened_;
  Nanos at_opening_ = 0;
  Nanos now_ = 0;
  Nanos saved_ = 0;
  std::deque<Undated> undated_;  ///< By ID.
  bool singly_ = false;
  std::size_t dating_ = 0;  ///< How many of them the open transaction has dated.
};

}  // namespace pmc::store
