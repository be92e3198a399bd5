// SPDX-License-Identifier: GPL-2.0-or-later
// Finishes the stacks that a source began, and locates their frames.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "collect/aggregate/aggregator.h"
#include "collect/runtimes/runtime_walk.h"
#include "collect/stacks/deferred_samples.h"
#include "collect/stacks/stack_uploader.h"
#include "collect/stacks/walk_pool.h"

namespace pmc::collect {

struct StackTotals {
  std::uint64_t all = 0;
  std::uint64_t whole = 0;
  std::uint64_t user = 0;      ///< Those that have user frames,
  std::uint64_t in_place = 0;  ///< and those of them that the module walked by tables, with no copy.
  std::uint64_t quick = 0;     ///< Of `user`: those that a QuickWalker finished.
  unsigned most_threads = 1;   ///< That have shared those.
};

/// For the counting thread, in time order. It waits for no file.
class StackWalker final : FrameFinder {
 public:
  /// Beyond this, the samples of the user with most are counted with their stacks cut short.
  static constexpr std::size_t kMostDeferredBytes = 40U << 20U;
  using Counter = std::function<void(const DeferredSample&, const aggregate::Callers&)>;

  StackWalker(Attribution& attribution, std::size_t depth, std::weak_ptr<source::Device> uploads)
      : attribution_(attribution),
        depth_(depth),
        uploader_(attribution, rules_, std::move(uploads)),
        pool_(rules_, depth) {}

  /// The sample has a stack. The result is valid until the next call. It is null if the walk needs a table
  /// that is coming, and then defer() must be the next call.
  const aggregate::Callers* callers_of(const Sample& sample);
  /// Walks those of the samples' stacks that a QuickWalker can. No record may be applied until the last of
  /// them has been asked for.
  void walk_ahead(std::span<const Sample> samples);
  /// As callers_of(), for the sample at that index there.
  const aggregate::Callers* walked_callers_of(std::size_t index);
  /// Sets that sample aside, with its operations if their locations are given. `count` gets those that must
  /// make room for it.
  void defer(const Sample& sample, std::shared_ptr<const Task> task, CodeLocation place, const Counter& count,
             std::vector<aggregate::OperationLocations> operations = {});
  /// Gives `count` the deferred samples that have nothing more to wait for.
  void resume(const Counter& count);
  /// Gives it all of them, with their stacks as far as they can be followed now.
  void give_up(const Counter& count);
  [[nodiscard]] const DeferredSamples& deferred() const { return deferred_; }
  void apply(const Exit& exit);
  void advance(Nanos released);
  WalkPool& pool() { return pool_; }
  [[nodiscard]] const StackTotals& totals() const { return totals_; }

 private:
  struct Awaited {
    std::shared_ptr<Image> image;
    Unwinding::Coming coming;
  };
  struct CopiedProcess {
    std::weak_ptr<process::Process> process;
    std::optional<std::uint64_t> generated_code;  ///< An address in it, if it has any.
  };

  /// Fills frames_, and returns whether they reach the thread's entry point.
  bool walk_user(const Sample& sample);
  void begin(const Sample& sample);
  void begin_runtime(const Sample& sample, std::shared_ptr<RuntimeProcess> process);
  void await_runtime();
  void account_for_user_part(const Sample& sample, bool whole);
  const aggregate::Callers& finish(const Sample& sample, bool whole);
  void walk_again(DeferredSamples::Group group, bool may_wait, const Counter& count);
  void copy_process(DeferredSample& deferred);
  CodeLocation locate(const Sample& sample, std::uint64_t address);
  bool was_walked_by_present_code(const Sample& sample, const process::Process* process);
  bool keep_trusted_frames(const Sample& sample);
  const CodeLocation& locate_frame(std::size_t index, std::uint64_t address);
  bool is_mapped(std::size_t index, std::uint64_t address) override;
  std::optional<unwind::Code> code_of(std::size_t index, std::uint64_t address) override;
  [[nodiscard]] bool is_stuck() const override { return awaited_.image != nullptr; }
  unwind::GeneratedCode* generated_code() override { return &runtime_; }
  std::optional<unwind::Code> code_at(const Sample& sample, const CodeLocation& location);

  Attribution& attribution_;
  std::size_t depth_;
  UnwindRules rules_;
  StackUploader uploader_;
  WalkPool pool_;
  std::vector<WalkPool::Job> jobs_;
  std::uint64_t walked_ = 0;
  const Sample* sample_ = nullptr;  ///< The one that is being walked.
  std::vector<std::uint64_t> frames_;
  /// The addresses that the latest walk located, by their places among the frames.
  std::vector<std::pair<std::uint64_t, CodeLocation>> located_;
  std::deque<pmcs_unwind_rule> own_rules_;           ///< Those of generated code that the latest walk met.
  std::shared_ptr<RuntimeProcess> runtime_process_;  ///< That of the latest walk, or null.
  RuntimeWalk runtime_;
  bool is_trusted_ = true;  ///< If not, the latest walk ends with the frames that could be.
  aggregate::Callers callers_;
  Awaited awaited_;  ///< What the latest walk lacked, if anything.
  DeferredSamples deferred_;
  const DeferredSample* resumed_ = nullptr;                  ///< The one that is being walked again.
  std::unordered_map<std::uint64_t, CopiedProcess> copies_;  ///< By generation.
  StackTotals totals_;
  Nanos next_sweep_ = 0;
};

}  // namespace pmc::collect
