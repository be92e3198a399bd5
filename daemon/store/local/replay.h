// SPDX-License-Identifier: GPL-2.0-or-later
// Adding a recorded run to a store that may hold some or all of it already.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "store/local/writer.h"

namespace pmc::store {

/// In samples.
struct ReplayTotals {
  std::uint64_t added = 0;
  std::uint64_t held = 0;      ///< The store had them.
  std::uint64_t left_out = 0;  ///< The store lacks them, and has rolled up others of their window.
};

/// A run is known by its host, boot and start, and a window by its start and its counts.
/// What the store holds is
/// found out from its windows alone, so it may have come from a recording or from a replay that was
/// killed, and may since have been rolled up or pruned. All functions throw Error.
class Replay {
 public:
  Replay(Writer& writer, const std::string& dir, const Run& run, ReplayTotals& totals);

  /// Give it the run's windows in order. One that is `cut` lacks its later samples.
  void add(const Window& window, bool cut);
  /// Only for a run that was not cut short.
  void end();

  /// Where the last window is stored, until end().
  [[nodiscard]] std::optional<RunId> run() const { return stored_as_; }

 private:
  struct Held {
    WindowSpan span;
    std::uint64_t samples = 0;
    std::optional<std::uint64_t> digest;  ///< Of one that is not rolled up.
    bool may_be_cut = false;
  };
  enum class Match : std::uint8_t { none, held, continued, rolled_up };

  [[nodiscard]] static Match match(const Held& held, const Window& window, bool cut);
  void enter(const Held& held);
  void pass_rolled_up(std::uint64_t samples);
  void store(const Window& window, bool cut, WindowId replaced);

  Writer* writer_;
  std::string dir_;
  Run run_;
  ReplayTotals* totals_;
  std::multimap<WallTime, Held> held_;  ///< By start; those that the stream has not reached.
  std::map<RunId, WallTime> run_ends_;
  std::optional<RunId> stored_as_;
  bool resumed_ = false;  ///< That run had windows before.
  // What is left of the rolled-up window that the stream is passing through.
  std::int64_t rolled_windows_ = 0;
  std::uint64_t rolled_samples_ = 0;
};

}  // namespace pmc::store
