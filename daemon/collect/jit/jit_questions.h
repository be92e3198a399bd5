// SPDX-License-Identifier: GPL-2.0-or-later
// The addresses of one runtime that want names: those in the window that is being named, and those that
// earlier windows stored without one.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "collect/jit/runtime.h"
#include "collect/naming/image.h"

namespace pmc::collect {

/// For the writing thread. For each window it calls ask(), answer(), begin_window() and frames(), in this
/// order.
class JitQuestions {
 public:
  /// How many addresses may wait for a runtime to announce them. Any number may wait for a map to be read.
  static constexpr std::size_t kMostUnannounced = 4096;

  /// `abandoned_from` is the unnamed_from() of the runtime's earlier questions.
  explicit JitQuestions(Nanos abandoned_from = INT64_MAX) : abandoned_from_(abandoned_from) {}

  /// Notes addresses that were sampled between two times, and returns a number for frames().
  /// With `for_child`, they were sampled in a child that was forked then, so later code does not count.
  std::size_t ask(std::span<const std::uint64_t> addresses, Nanos from, Nanos to, bool for_child = false);
  /// Notes an address that an earlier sampler stored, at some time before `to`.
  void add_stored(std::uint64_t address, Nanos to) {
    unread_ += waiting_.try_emplace(address, Waiting{0, to}).second ? 1 : 0;
  }

  /// Answers what it can, until name_bytes() would pass `allowance`. A first name that is longer than that
  /// comes out of `spare`. The runtime is told what to read for the rest, with `at_once` as in recover().
  void answer(Runtime& runtime, std::size_t allowance, std::size_t& spare, bool at_once);
  [[nodiscard]] std::size_t name_bytes() const { return name_bytes_; }
  /// Whether the last allowance was too small.
  [[nodiscard]] bool was_cut_short() const { return cut_short_; }

  /// How many addresses would wait after this window, at most.
  [[nodiscard]] std::size_t would_wait() const { return waiting_.size() + open_addresses_; }
  /// How many of those may be named by what the runtime has written already.
  [[nodiscard]] std::size_t would_wait_for_reading() const { return unread_ + newly_unread_; }
  /// Appends the names that have come for earlier windows. From now on `most_waiting` addresses may wait.
  void begin_window(Runtime& runtime, FrameWriter& writer, std::vector<Function>& late_names,
                    std::size_t most_waiting);
  /// `inherited` may have a frame for each address, which stands unless this runtime has announced code
  /// there.
  std::vector<Frame> frames(std::size_t number, FrameWriter& writer, std::span<const Frame> inherited = {});

  [[nodiscard]] bool in_window() const { return !intervals_.empty(); }
  /// Whether a later window may yet carry a name.
  [[nodiscard]] bool expects_names(const Runtime& runtime) const;
  /// The earliest time of a sample whose address is stored and has no name.
  [[nodiscard]] Nanos unnamed_from() const;

 private:
  static constexpr std::uint32_t kUnread = UINT32_MAX;
  static constexpr std::uint32_t kUnannounced = UINT32_MAX - 1;
  static constexpr std::uint32_t kAmbiguous = UINT32_MAX - 2;

  struct Interval {
    std::size_t first;  ///< In `lookups_`.
    Nanos from;
    Nanos to;
    bool for_child;
  };
  struct Lookup {
    std::uint64_t address;
    std::uint32_t interval;
    std::uint32_t answer = kUnread;  ///< An index into `functions_`, or one of the constants.
  };
  /// All windows share one stored function for an address, so a late name must hold for all of this time.
  struct Waiting {
    Nanos from;
    Nanos to;
    std::uint32_t state = kUnread;  ///< One of the constants.
  };
  struct Round;

  void answer_window(Round& round);
  void answer_waiting(Round& round);
  /// The name, or else the constant that says why there is none.
  std::pair<std::string_view, std::uint32_t> name_of(Round& round, std::uint64_t address, Nanos to,
                                                     const RuntimeCode::Match& match);
  bool may_spend(const Round& round, std::string_view name);
  bool wait_for_name(const Lookup& lookup);
  void end_window();

  std::vector<Interval> intervals_;
  std::vector<Lookup> lookups_;
  std::vector<std::uint32_t> open_;  ///< The lookups that are kUnread or kUnannounced.
  std::size_t open_addresses_ = 0;   ///< Their distinct addresses that do not wait yet.
  std::size_t newly_unread_ = 0;     ///< Those of them that are kUnread.
  std::vector<Function> functions_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint32_t> function_indices_;  ///< By start and hash.
  std::vector<Function> late_;
  std::size_t name_bytes_ = 0;
  bool cut_short_ = false;
  std::uint32_t module_ = 0;
  std::vector<std::uint32_t> in_window_;  ///< For each of `functions_`, its index in the window.

  /// What the last answers rest on. Until that changes, they would be the same.
  struct Basis {
    std::uint64_t version = 0;
    bool fresh = false;
    std::size_t allowance = 0;
  } basis_;

  std::map<std::uint64_t, Waiting> waiting_;
  std::size_t unread_ = 0;
  bool is_final_ = false;  ///< The last answers rest on all that the runtime will ever announce.
  std::size_t most_waiting_ = 0;
  /// An address that was sampled from this time on has stopped waiting without a name. If it waits again,
  /// its name must hold for those samples too.
  Nanos abandoned_from_;
};

}  // namespace pmc::collect
