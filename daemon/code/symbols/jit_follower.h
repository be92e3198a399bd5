// SPDX-License-Identifier: GPL-2.0-or-later
// Follows a runtime's perf map and jitdump as they grow.
#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "code/jit/jit_table.h"
#include "code/symbolizer.h"
#include "code/symbols/jit_formats.h"

namespace pmc::symbols {

/// One of the two files. One thread at a time reads, and any may find().
class JitFollower : NonCopyable {
 public:
  /// `all_memory` is shared by all followers, which together keep to one budget.
  explicit JitFollower(std::atomic<std::size_t>& all_memory) : all_memory_(all_memory) {}
  ~JitFollower() { all_memory_ -= accounted_; }

  /// Takes in what has been added, or all of it if it was rewritten.
  void read(const code::JitUpdate& update);
  JitTable::Match find(const code::Lookup& lookup);
  /// What is wrong with the file, as in BadFile; empty if nothing is.
  std::string problem();

 private:
  void read_from(const Bytes& file, const code::JitUpdate& update);
  void add(const JitCode& code, Arrival arrival);
  [[nodiscard]] std::string fingerprint(const Bytes& file) const;
  void account();

  std::atomic<std::size_t>& all_memory_;
  std::uint64_t position_ = 0;
  std::string fingerprint_;  ///< Of what lay before `position_`.

  std::mutex mutex_;  ///< Guards the rest, and is never held while a file is read.
  JitTable table_;
  std::size_t accounted_ = 0;
  std::string problem_;
};

/// Both files. The jitdump counts first, since its entries have times.
class JitNames {
 public:
  explicit JitNames(std::atomic<std::size_t>& all_memory) : map_(all_memory), dump_(all_memory) {}

  void read(const code::JitUpdate& update) {
    (update.format == code::JitUpdate::Format::jitdump ? dump_ : map_).read(update);
  }
  code::Names name(std::span<const code::Lookup> lookups);

 private:
  JitFollower map_;
  JitFollower dump_;
};

}  // namespace pmc::symbols
