// SPDX-License-Identifier: GPL-2.0-or-later
// Adding runs and windows to the tables.
#pragma once

#include <optional>
#include <vector>

#include "store/local/database.h"

namespace pmc::store {

/// Its functions that write are called within a transaction; if that fails, call close_hour().
class Journal {
 public:
  explicit Journal(Database& database) : database_(&database) {}

  /// Begins a run, or goes on with one that is in the store. It writes nothing: a run goes to disk with
  /// save_run(), which may have to be tried again.
  void set_run(const StoredRun& run);
  void save_run();
  void save_end(WallTime ended);

  /// Adds `window`, and with it the counters, gaps, markers and late names of `pending`. `steady` is its end
  /// on the clock that ages it, and `max_size` the limit of which names and one window may take their shares.
  void add(const Window& window, const Window& pending, Nanos steady, std::uint64_t max_size = UINT64_MAX);
  void add_between_runs(const std::vector<Marker>& markers, Nanos steady);
  /// Takes out the last window of an hour, with its markers.
  void remove(WindowId window);

  /// The next window begins a new hour.
  void close_hour() { hour_.reset(); }
  void close_hour(WindowId id);

 private:
  struct OpenHour {
    WindowSpan span;
    std::optional<Summary> summary;  ///< Given up if it grows too large to rewrite with each window.
  };

  WindowId next_window();
  [[nodiscard]] bool continues_hour(const WindowSpan& window) const;
  void add_to_hour(const WindowSpan& window, const Summary& summary);
  void add_markers(WindowId window, const std::vector<Marker>& first, const std::vector<Marker>& second);

  Database* database_;
  RunId run_ = 0;
  std::string description_;
  std::optional<OpenHour> hour_;
};

}  // namespace pmc::store
