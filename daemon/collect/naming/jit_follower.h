// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "base/model/frame.h"
#include "base/os/fd.h"
#include "code/symbols/jit_formats.h"
#include "code/symbols/jit_table.h"

namespace pmc::collect {

/// Follows one perf map or jitdump as it grows. One thread at a time reads, and any may find().
class JitFollower {
 public:
  using Parser = std::uint64_t (*)(const symbols::Bytes&, std::uint64_t, const symbols::JitSink&);

  /// `all_memory` is shared by all followers, which together keep to one budget.
  JitFollower(Parser parser, std::shared_ptr<std::atomic<std::size_t>> all_memory)
      : parser_(parser), all_memory_(std::move(all_memory)) {}
  JitFollower(const JitFollower&) = delete;
  JitFollower& operator=(const JitFollower&) = delete;
  ~JitFollower();

  /// With `stale`, what the file holds now is some earlier process's and is passed over.
  void follow(os::Fd file, bool stale);
  /// Takes in what has been added, or all of it if it was rewritten.
  void read();
  void close() { file_.reset(); }
  [[nodiscard]] int fd() const { return file_.get(); }

  struct Answer {
    symbols::JitTable::Match::Kind kind;
    Function function;
  };
  Answer find(std::uint64_t address, Nanos from, Nanos to);
  /// What is wrong with the file, as in BadFile; empty if nothing is.
  std::string problem();

 private:
  void read_from(const symbols::Bytes& file, symbols::Arrival arrival);
  std::uint64_t read_step(const symbols::Bytes& part, symbols::Arrival arrival);
  [[nodiscard]] std::string fingerprint(const symbols::Bytes& file) const;
  void account();

  const Parser parser_;
  const std::shared_ptr<std::atomic<std::size_t>> all_memory_;
  os::Fd file_;
  std::uint64_t position_ = 0;
  std::string fingerprint_;  ///< Of what lay before `position_`.
  std::uint64_t seen_size_ = 0;
  Nanos seen_stamp_ = 0;
  Nanos looked_ = 0;

  std::mutex mutex_;  ///< Guards the rest, and is never held while a file is read.
  symbols::JitTable table_;
  std::size_t accounted_ = 0;
  std::string problem_;
};

}  // namespace pmc::collect
