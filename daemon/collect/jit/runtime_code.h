// SPDX-License-Identifier: GPL-2.0-or-later
// What is known of one runtime's code, from its perf map and its jitdump together.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "code/jit/jit_follower.h"
#include "code/jit/jit_history.h"
#include "code/jit/jit_rules.h"

namespace pmc::collect {

/// It touches no file.
class RuntimeCode {
 public:
  using Format = code::JitFormat;
  using JitFollower = code::JitFollower;
  using Match = symbols::JitHistory::Match;

  /// Answers for one address. It is valid until the code is changed.
  class Place {
   public:
    [[nodiscard]] Match during(Nanos from, Nanos to) const;

   private:
    friend class RuntimeCode;
    std::array<symbols::JitHistory::Place, 2> files_;
  };

  /// With `stale`, what the file holds now is an earlier process's.
  void apply(Format format, const JitFollower::Change& change, bool stale);
  /// What follows the damage in a file may replace any code, so none of its names are kept.
  void give_up(Format format, std::string reason);

  [[nodiscard]] std::optional<symbols::JitHistory::Step> next_step();
  void accept(const symbols::JitHistory::Step& step, const code::JitPiece& piece);
  /// Starts to recover what lay at these sorted addresses. Unless `at_once`, it pauses after each recovery
  /// in proportion to what that had to read.
  void recover(const std::vector<std::uint64_t>& addresses, bool at_once);

  void find(std::uint64_t address, Nanos since, Place& place) const;
  /// The name as users know it. If that takes demangling, there is none until next_mangled() has been served.
  std::optional<std::string_view> plain_name(std::string_view name);
  std::vector<std::string> next_mangled();
  void add_demangled(std::string mangled, const std::string& plain);

  [[nodiscard]] const code::JitRules& rules() const { return rules_; }

  /// Frees some memory, unless there is none to free.
  bool forget();

  /// Whether something waits to be recovered or demangled.
  [[nodiscard]] bool has_requests() const;
  /// Whether nothing is read of a file that has something.
  [[nodiscard]] bool has_unopened_file() const;
  /// Whether it holds all that the files had at the last look.
  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] Nanos unread_since() const;
  [[nodiscard]] std::uint64_t bytes_behind() const;
  [[nodiscard]] std::size_t memory() const;
  /// It changes whenever an answer may have.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  /// "cause; remedy", if a file has been given up.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  struct File {
    symbols::JitHistory history;
    bool given_up = false;
  };
  File& file(Format format) { return files_.at(static_cast<std::size_t>(format)); }

  std::array<File, 2> files_{File{symbols::JitHistory(Format::perf_map)},
                             File{symbols::JitHistory(Format::jitdump)}};
  code::JitRules rules_;
  bool dump_first_ = false;
  Nanos next_recovery_ = 0;
  std::set<std::string, std::less<>> mangled_;
  std::map<std::string, std::string, std::less<>> demangled_;
  std::size_t mangled_memory_ = 0;
  std::size_t demangled_memory_ = 0;
  std::uint64_t version_ = 1;
  std::string problem_;
};

}  // namespace pmc::collect
