// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/name_budget.h"

#include <algorithm>
#include <set>

#include "store/local/dictionary_use.h"
#include "store/local/module_packs.h"
#include "store/local/tables.h"

namespace pmc::store {
namespace {

constexpr std::size_t kMostPayers = 256;
constexpr std::size_t kMostCutFunctions = 8192;
/// A module that was sampled in one of the last so many windows is running.
constexpr int kRecentWindows = 6;

/// A module that has functions to lose.
struct Payer {
  // Who pays first: a module that is large alone, then the builds and copies of one that are large together,
  // and then those that have ended, since one small program after another can fill the share too.
  bool large = false;
  bool large_together = false;
  bool ended = false;
  std::uint64_t bytes = 0;
  Id id = 0;

  [[nodiscard]] auto rank() const { return std::tuple(large, large_together, ended); }
  auto operator<=>(const Payer&) const = default;
};

std::set<Id> running_modules(Database& database) {
  std::set<Id> modules;
  for (Statement rows = database.query("SELECT id FROM windows ORDER BY id DESC LIMIT ?", kRecentWindows);
       rows.step();) {
    try {
      for (const Group& group : read_summary(database, rows.number(0)).groups)
        modules.insert(module_of_code(group.key.code));
    } catch (const Damaged&) {
      continue;
    }
  }
  return modules;
}

/// The first to pay come first.
std::vector<Payer> first_payers(Database& database, std::uint64_t share) {
  std::set<std::string, std::less<>> large_names;
  for (Statement rows =
           database.query("SELECT name FROM modules WHERE bytes > 0 GROUP BY name HAVING sum(bytes) > ?",
                          assured_part(share));
       rows.step();) {
    large_names.insert(rows.text(0));
  }
  const std::set<Id> running = running_modules(database);
  std::set<Payer> payers;
  for (Statement rows = database.query("SELECT id, bytes, name FROM modules WHERE bytes > 0"); rows.step();) {
    const auto id = static_cast<Id>(rows.number(0));
    const auto bytes = static_cast<std::uint64_t>(rows.number(1));
    const bool large = bytes > assured_part(share);
    payers.insert(
        {large, large || large_names.contains(rows.bytes(2)), large || !running.contains(id), bytes, id});
    if (payers.size() > kMostPayers) payers.erase(payers.begin());
  }
  return {payers.rbegin(), payers.rend()};
}

/// Takes functions in falling order of their IDs, and leaves one row for each range of neighbours.
class RangeFolder {
 public:
  RangeFolder(Database& database, DictionaryUse& use, Id module)
      : database_(&database), use_(&use), module_(module) {}

  /// The row `id` has the functions from `first` on.
  void add(Id first, Id id, bool named, WindowId lease) {
    use_->release_function(id);
    if (last_ != 0 && id + 1 == first_ && named == named_) {
      database_->run("DELETE FROM functions WHERE id = ?", id);
      first_ = first;
      lease_ = std::max(lease_, lease);
      return;
    }
    finish();
    first_ = first;
    last_ = id;
    named_ = named;
    lease_ = lease;
  }

  /// The range's last ID stays in the table, so none of its IDs is given out again.
  void finish() {
    if (last_ == 0) return;
    const int flags = kFoldedFlag | kRangeFlag | (named_ ? kNamedFlag : 0);
    const bool extends_next = database_->run(
                                  "UPDATE functions SET start = ?1, lease = max(lease, ?2) WHERE id = "
                                  "(SELECT min(id) FROM functions "
                                  "WHERE id > ?3) AND start = ?3 + 1 AND module = ?4 AND flags = ?5",
                                  first_, lease_, last_, module_, flags) > 0;
    if (extends_next) {
      database_->run("DELETE FROM functions WHERE id = ?", last_);
    } else {
      database_->run(
          "UPDATE functions SET start = ?, size = 0, lease = ?, flags = ?, name = '', name_id = NULL, since "
          "= NULL "
          "WHERE id = ?",
          first_, lease_, flags, last_);
      use_->add_function(module_, flags, std::nullopt);
    }
    last_ = 0;
  }

 private:
  Database* database_;
  DictionaryUse* use_;
  Id module_;
  Id first_ = 0;
  Id last_ = 0;
  bool named_ = false;
  WindowId lease_ = 0;
};

struct LoseableFunction {
  Id first = 0;  ///< Below `id` if it is a pack.
  Id id = 0;
  bool named = false;
  WindowId lease = 0;
};

/// The functions that were met last are those that run least.
std::vector<LoseableFunction> latest_functions(Database& database, Id module, std::size_t most) {
  std::vector<LoseableFunction> functions;
  Statement rows = database.query(
      "SELECT id, flags, lease, iif(flags & ?, id - size + 1, id) FROM functions WHERE module = ? AND NOT "
      "flags & ? ORDER BY id DESC LIMIT ?",
      kPackedFlag, module, kFoldedFlag | kJoinedFlag, most);
  while (rows.step())
    functions.push_back({static_cast<Id>(rows.number(3)), static_cast<Id>(rows.number(0)),
                         (rows.number(1) & kNamedFlag) != 0, rows.number(2)});
  return functions;
}

std::size_t functions_in_row(Database& database, Id first, Id id) {
  if (first == id) return 1;
  try {
    return read_pack(database, id).size();
  } catch (const Damaged&) {
    return 1;
  }
}

}  // namespace

bool functions_over_share(Database& database, std::uint64_t max_size) {
  return DictionaryUse(database).function_bytes() > function_share(max_size) &&
         database.number("SELECT 1 FROM modules WHERE bytes > 0");
}

CutBack cut_back_functions(Database& database, std::uint64_t max_size) {
  const std::uint64_t share = function_share(max_size);
  // Some room to spare saves doing this after every window.
  const std::uint64_t goal = share - assured_part(share) / 2;
  DictionaryUse use(database);
  const std::uint64_t bytes_before = use.function_bytes();
  const std::vector<Payer> payers = first_payers(database, share);
  CutBack cut;
  for (const Payer& payer : payers) {
    // After that, another module may be the one that uses most.
    const std::uint64_t kept = payers.front().bytes / 2;
    const auto is_due = [&] { return use.function_bytes() > goal && use.of(payer.id).bytes > kept; };
    if (payer.rank() != payers.front().rank() || !is_due() || cut.functions >= kMostCutFunctions) break;
    const std::vector<LoseableFunction> functions =
        latest_functions(database, payer.id, kMostCutFunctions - cut.functions);
    RangeFolder folder(database, use, payer.id);
    for (const auto& [first, id, named, lease] : functions) {
      if (!is_due() || cut.functions >= kMostCutFunctions) break;
      cut.functions += functions_in_row(database, first, id);
      folder.add(first, id, named, lease);
    }
    folder.finish();
    database.run("UPDATE modules SET flags = flags | ? WHERE id = ?", kOverShareFlag | kCutBackFlag,
                 payer.id);
    // A count that damage has left without its functions would be chosen for ever.
    if (functions.empty())
      database.run("UPDATE modules SET function_bytes = 0, bytes = 0 WHERE id = ?", payer.id);
  }
  use.save();
  cut.bytes = bytes_before - use.function_bytes();
  return cut;
}

}  // namespace pmc::store
