// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/spool.h"

#include <utility>

#include "store/local/local_scan.h"
#include "store/local/retention.h"
#include "store/local/schema.h"
#include "store/raw/packed_window.h"

namespace pmc::store {
namespace {

constexpr std::uint64_t kMostSpooledBytes = 128U << 20U;
/// SQLite copies a value whole.
constexpr std::size_t kLongestSpooledPart = 64U << 10U;

std::pair<Run, Window> take_packed(Database& database, std::int64_t number) {
  std::string packed;
  for (Statement parts = database.query("SELECT part FROM packed WHERE number = ? ORDER BY rowid", number);
       parts.step();) {
    packed += parts.bytes(0);
  }
  database.run("DELETE FROM packed WHERE number = ?", number);
  return raw::unpack_window(packed);
}

}  // namespace

Spool::Spool() : database_(open_temporary()), journal_(*database_) {
  database_->run_script(
      "CREATE TABLE packed (number, part); CREATE INDEX packed_by_number ON packed (number)");
}

void Spool::add(std::string_view packed) {
  for (std::size_t at = 0; at < packed.size(); at += kLongestSpooledPart)
    database_->run("INSERT INTO packed VALUES (?, ?)", added_, Blob{packed.substr(at, kLongestSpooledPart)});
  ++added_;
}

bool Spool::full() const {
  return used_bytes(*database_) >= kMostSpooledBytes;
}

void Spool::store_added() {
  for (; stored_ < added_; ++stored_) {
    const auto [run, window] = take_packed(*database_, stored_);
    if (std::exchange(run_, identity_of(run)) != identity_of(run))
      journal_.set_run({.id = ++last_run_, .run = run});
    database_->run("BEGIN");
    journal_.add(window, {}, window.monotonic_from + window.duration);
    database_->run("COMMIT");
    journal_.close_hour();
  }
}

std::unique_ptr<Scan> Spool::finish() {
  store_added();
  return std::make_unique<LocalScan>(std::move(database_));
}

}  // namespace pmc::store
