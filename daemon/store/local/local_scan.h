// SPDX-License-Identifier: GPL-2.0-or-later
// Reading a store's database, beside its writer or without one.
#pragma once

#include "store/local/dictionary.h"
#include "store/local/late_joins.h"
#include "store/local/schema.h"
#include "store/local/tables.h"
#include "store/scan.h"

namespace pmc::store {

class LocalScan : public Scan {
 public:
  /// Throws Error.
  explicit LocalScan(const std::string& dir) : database_(open_for_reading(dir)) {}
  explicit LocalScan(std::unique_ptr<Database> database) : database_(std::move(database)) {}

  std::vector<StoredRun> runs() override { return read_runs(*database_); }
  std::vector<WindowSpan> hours() override { return read_hours(*database_); }
  std::vector<WindowSpan> windows(const WindowSpan& hour) override {
    return read_windows(*database_, hour.id, hour.last);
  }
  std::optional<Summary> hour_summary(WindowId hour) override;
  Summary summary(WindowId window) override { return joins_.summary(window); }
  Detail detail(WindowId window, Depth depth) override { return joins_.detail(window, depth); }
  EventKind event(Id id) override { return read_event(*database_, id); }
  Owner owner(Id id) override { return read_owner(*database_, id, format_); }
  Module module(Id id) override { return read_module(*database_, id, format_); }
  StoredFunction function(Id id) override { return functions_.read(id); }
  std::vector<Marker> markers(const WindowSpan& within, std::size_t most) override;
  std::vector<WallTime> marks(const std::string& name) override;
  std::vector<std::string> mark_names() override;

 private:
  std::unique_ptr<Database> database_;
  std::int64_t format_ = format_of(*database_);
  FunctionReader functions_{*database_, format_};
  LateJoins joins_{*database_, format_};
};

}  // namespace pmc::store
