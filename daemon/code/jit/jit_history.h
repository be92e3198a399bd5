// SPDX-License-Identifier: GPL-2.0-or-later
// What one perf map or jitdump says lay at which address, and when. It says which piece of the file to parse
// next, and touches no file itself.
//
// It holds every entry from some offset on. To save memory that offset moves forward. The entries before it
// can be recovered for chosen addresses, by parsing that part again.
#pragma once

#include <optional>
#include <vector>

#include "code/jit/jit_piece.h"
#include "code/jit/jit_table.h"

namespace pmc::symbols {

class JitHistory {
 public:
  struct Match {
    enum Kind : std::uint8_t {
      found,
      absent,     ///< Nothing has been announced there yet.
      ambiguous,  ///< It will never be known.
      unread,     ///< The answer depends on a part that has not been parsed yet.
      forgotten,  ///< The answer takes recover().
    } kind = absent;
    JitCode code;
  };

  /// An address with more entries than this near it is ambiguous. So it is with fewer, if the addresses for
  /// which one Place is used have more than the second on average.
  static constexpr std::size_t kMostCandidates = 4096;
  static constexpr std::size_t kMeanCandidates = 256;

  /// Answers for one address. It is valid until the history is changed.
  class Place {
   public:
    /// What lay there throughout the time from `from` to `to`. Runtimes may announce code after it first
    /// ran, so the first code at an address holds for all earlier time too.
    [[nodiscard]] Match during(Nanos from, Nanos to) const;

   private:
    friend class JitHistory;
    std::vector<JitCode> codes_;          ///< Newest first.
    std::vector<Nanos> valid_until_;      ///< For each of them, as in Segment.
    Match::Kind before_ = Match::absent;  ///< What lies before the oldest of them.
    Nanos lost_until_ = 0;
    Nanos unread_since_ = 0;
    std::size_t effort_ = kMostCandidates;  ///< How many more entries may be looked at.
  };

  /// A piece to parse.
  struct Step {
    code::JitRequest request;
    bool recovers = false;
    std::uint64_t version = 0;
  };

  explicit JitHistory(code::JitFormat format) : format_(format) {}

  /// At `time` the file was rewritten or replaced. The first `skipped` bytes are an earlier process's.
  void start_over(Nanos time, std::uint64_t skipped = 0);
  void grow(std::uint64_t size, Arrival arrival);

  /// What is new and what is being recovered take turns.
  [[nodiscard]] std::optional<Step> next_step() const;
  /// Whether the step is still wanted. It is not if the file has been rewritten since.
  [[nodiscard]] bool needs(const Step& step) const { return step.version == version_; }
  /// The step must be needed, and the piece must have passed is_answer_to().
  void accept(const Step& step, const code::JitPiece& piece, Nanos now);
  /// Starts to recover the entries for as many of these sorted addresses as are likely to fit in memory.
  void recover(std::vector<std::uint64_t> addresses);
  /// These two free some memory, unless there is none to free. The second frees what was recovered.
  bool forget_old_entries();
  bool forget_more();

  /// `since` is the earliest time that will be asked about.
  void find(std::uint64_t address, Nanos since, Place& place) const;

  [[nodiscard]] bool is_recovering() const;
  [[nodiscard]] bool has_begun() const { return position_ > skipped_; }
  /// When the oldest byte that has not been parsed was written, at the earliest. kAlways if there is none.
  [[nodiscard]] Nanos unread_since() const;
  [[nodiscard]] std::uint64_t unread_bytes() const { return size_ - parsed_size_; }
  [[nodiscard]] std::uint64_t forgotten_bytes() const { return kept_from_ - skipped_; }
  [[nodiscard]] std::uint64_t bytes_to_recover() const;
  [[nodiscard]] std::size_t memory() const;

  static constexpr Nanos kAlways = INT64_MAX;

 private:
  /// Entries that follow one another, and are forgotten together.
  struct Segment {
    JitTable table;
    std::uint64_t end = 0;  ///< In the file.
    /// When its file was rewritten, if it was: then it cannot be recovered.
    std::optional<Nanos> rewritten;
    /// What was announced from this time on was never read, and may have replaced any of it.
    Nanos valid_until = kAlways;
  };
  /// The entries before `position` that cover any of the addresses.
  struct Recovered {
    std::vector<std::uint64_t> addresses;
    JitTable table;
    std::uint64_t position = 0;

    void offer(const JitCode& code);
  };

  void accept_new(const code::JitPiece& piece, Nanos now);
  [[nodiscard]] Arrival arrival_of(const code::JitEntry& entry, Nanos now) const;
  [[nodiscard]] std::string_view latest_name(std::uint64_t start, std::uint32_t size) const;

  static constexpr std::size_t kMostRecovered = 32768;

  code::JitFormat format_;
  // Offsets in the file, in rising order.
  std::uint64_t skipped_ = 0;
  std::uint64_t kept_from_ = 0;
  std::uint64_t position_ = 0;
  std::uint64_t parsed_size_ = 0;  ///< Past `position_` by an unfinished entry at most.
  std::uint64_t size_ = 0;

  std::uint64_t version_ = 0;
  bool recovered_last_ = false;
  JitGrowth growth_;
  std::vector<Segment> segments_;     ///< Oldest first.
  std::vector<Recovered> recovered_;  ///< Oldest first. Only the last may be unfinished.
  std::size_t most_recovered_ = kMostRecovered;
  Nanos lost_until_ = INT64_MIN;  ///< Entries from before this time may be gone for good.
};

}  // namespace pmc::symbols
