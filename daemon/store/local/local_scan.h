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
  /// Throws Error. Of a damaged database it gives what can be read.
  explicit LocalScan(const std::string& dir);
  explicit LocalScan(std::unique_ptr<Database> database) : database_(std::move(database)) {}

  std::vector<StoredRun> runs() override { return contents().runs; }
  std::vector<WindowSpan> hours() override { return contents().hours; }
  std::vector<WindowSpan> windows(const WindowSpan& hour) override;
  std::optional<Summary> hour_summary(WindowId hour) override;
  Summary summary(WindowId window) override { return joins_.summary(window); }
  Detail detail(WindowId window, Depth depth) override { return joins_.detail(window, depth); }
  std::uint64_t stored_size(WindowId window) override;
  EventKind event(Id id) override;
  Owner owner(Id id) override { return read_owner(*database_, id, format_); }
  Module module(Id id) override;
  StoredFunction function(Id id) override;
  std::vector<Marker> markers(const WindowSpan& within, std::size_t most) override;
  std::vector<WallTime> marks(const std::string& name) override;
  std::vector<std::string> mark_names() override;
  std::vector<std::string> warnings() override;

 private:
  struct Contents {
    std::vector<StoredRun> runs;
    std::vector<WindowSpan> hours;
  };
  const Contents& contents();
  std::vector<Marker> trusted_markers();

  std::string dir_;
  std::optional<std::string> version_;  ///< Of a database that no lock keeps from changing.
  std::optional<Contents> contents_;
  std::unique_ptr<Database> database_;
  std::int64_t format_ = format_of(*database_);
  FunctionReader functions_{*database_, format_};
  LateJoins joins_{*database_, format_};
};

}  // namespace pmc::store
