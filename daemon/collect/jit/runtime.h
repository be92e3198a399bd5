// SPDX-License-Identifier: GPL-2.0-or-later
// One program in one process that generates code: its files, and what has been read of them.
//
// A look at the files notes only how they have grown, and holds them open. They are parsed once the process
// is sampled, which may be after it has ended and removed them.
#pragma once

#include <atomic>
#include <mutex>

#include "code/jit/jit_identity.h"
#include "code/jit/jit_process.h"
#include "code/symbolizer.h"
#include "collect/jit/runtime_code.h"
#include "collect/jit/trampoline_arenas.h"
#include "collect/process/process_table.h"

namespace pmc::collect {

/// Any thread may call, and only the calls that say so can block.
class Runtime : NonCopyable {
 public:
  static constexpr std::uint32_t kUnknownUser = UINT32_MAX;
  /// A runtime counts as being sampled for this long after a sample.
  static constexpr Nanos kBusyFor = 2 * kSecond;

  struct Reading {
    enum Outcome : std::uint8_t {
      done,
      under_way,  ///< A worker goes on with it, and the result can be fetched soon.
      failed,     ///< No worker could serve it.
    } outcome = failed;
    std::uint64_t cost = 0;  ///< In bytes.
  };

  /// `memory` is kept equal to the sum of memory() over all runtimes that share it.
  Runtime(std::uint32_t process, Nanos first_seen, std::shared_ptr<code::Symbolizer> symbolizer,
          std::shared_ptr<std::atomic<std::size_t>> memory, bool with_rules = false);
  ~Runtime();

  /// The pid in the identity of a stored module, if continue_stored() can take that.
  static std::optional<std::uint32_t> pid_of_stored(const Module& module);
  /// Makes this stand for a module that an earlier sampler stored. It gives names only if the very program
  /// is still running, and its map has only grown. Call it before any look.
  void continue_stored(const Module& module);

  /// The next look opens this jitdump. Returns false if that would be needless.
  bool expect_dump(const Mapping& mapping);
  /// Notes a mapping of generated code.
  void expect_code(const Mapping& mapping);
  /// The next look searches the process's mappings for a jitdump.
  void search_for_dump() { searches_for_dump_ = true; }

  // These may block.
  void look();
  /// Closes its files for good.
  void close();
  /// Parses one piece, examines one mapping, or demangles one batch of names. Calls must not overlap.
  Reading read();

  /// Whether read() should be called now.
  [[nodiscard]] bool wants_reading();
  /// Calls `use(RuntimeCode&)` while nothing else can.
  template <typename Use>
  void with_code(const Use& use) {
    const std::lock_guard lock(code_mutex_);
    use(code_);
    account();
  }
  Module module();

  /// Whether the rules are known for all code that was announced until `time`.
  [[nodiscard]] bool knows_rules(Nanos time);
  /// Whether frame pointers fail to lead through some of its code.
  [[nodiscard]] bool has_rules() const { return has_rules_; }
  std::optional<pmcs_unwind_rule> rule_at(std::uint64_t address);

  [[nodiscard]] std::uint32_t user() const { return user_; }
  [[nodiscard]] std::size_t memory() const { return memory_; }
  [[nodiscard]] std::size_t descriptors() const { return descriptors_; }
  [[nodiscard]] bool has_file() const { return has_file_; }
  /// Whether it has been sampled, and its files hold what is not in memory.
  [[nodiscard]] bool needs_files() const { return last_sample != 0 && !whole_; }
  /// When the last finished look began. It is kNever once no more can be announced.
  [[nodiscard]] Nanos looked() const { return looked_; }
  [[nodiscard]] bool is_closed() const { return closed_; }

  const std::uint32_t pid;
  const Nanos since;
  std::atomic<Nanos> last_sample = 0;
  std::atomic<Nanos> ended = process::kNever;
  /// When names were last wanted. What was written before then is read without delay.
  std::atomic<Nanos> asked = 0;
  /// For the writing thread, which keeps JitQuestions::unnamed_from() here while it has no questions.
  Nanos unnamed_from = process::kNever;

 private:
  using Format = code::JitFormat;
  using JitFollower = code::JitFollower;
  using JitProcess = code::JitProcess;

  JitFollower& follower(Format format) { return followers_.at(static_cast<std::size_t>(format)); }
  void look_at_files();
  void look_at(Format format, bool stale = false);
  void open_dump();
  [[nodiscard]] os::Fd find_dump() const;
  void correct_times(code::JitPiece& piece) const;
  void finish_looking();
  void count_descriptors();
  Reading parse(const symbols::JitHistory::Step& step);
  Reading examine(code::CodeRange mapping);
  [[nodiscard]] std::optional<code::CodeRange> next_arena() const;
  Reading demangle(std::vector<std::string> mangled);
  void account();

  std::mutex files_mutex_;  ///< Guards the next three, and is held while files are touched.
  JitProcess process_;
  std::array<JitFollower, 2> followers_;
  std::optional<Nanos> clock_offset_ = 0;

  std::mutex code_mutex_;  ///< Guards the next six, and is never held while a file is touched.
  RuntimeCode code_;
  TrampolineArenas arenas_;
  std::unique_ptr<Mapping> expected_dump_;
  code::JitIdentity proof_{pid};
  std::string identity_;
  bool is_stored_ = false;

  const std::shared_ptr<code::Symbolizer> symbolizer_;
  const code::TableId id_;
  const bool with_rules_;
  const std::shared_ptr<std::atomic<std::size_t>> all_memory_;
  std::atomic<std::size_t> memory_ = 0;
  std::atomic<std::size_t> descriptors_ = 0;
  std::atomic<std::uint32_t> user_ = kUnknownUser;
  std::atomic<Nanos> looked_ = 0;
  std::atomic<bool> searches_for_dump_ = false;
  std::atomic<bool> has_dump_ = false;
  std::atomic<bool> has_file_ = false;
  std::atomic<bool> has_rules_ = false;
  std::atomic<bool> whole_ = true;
  std::atomic<bool> closed_ = false;
};

}  // namespace pmc::collect
