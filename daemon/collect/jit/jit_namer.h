// SPDX-License-Identifier: GPL-2.0-or-later
// Names the generated code in each window, within the budgets for names and for waiting addresses.
#pragma once

#include <map>
#include <memory>

#include "collect/jit/jit_questions.h"
#include "collect/jit/jit_watch.h"
#include "collect/naming/jit_images.h"

namespace pmc::collect {

/// For the writing thread, apart from the last two calls.
class JitNamer {
 public:
  JitNamer(std::shared_ptr<JitWatch> watch, const JitLimits& limits)
      : watch_(std::move(watch)), limits_(limits) {}

  /// Starts to bring the runtime's names up to date. The result is valid until the next window.
  JitQuestions& questions_for(const std::shared_ptr<Runtime>& runtime);
  /// Waits until all questions are answered that can be, and returns whether they are.
  bool wait(const NameWait& limit);
  void begin_window(FrameWriter& writer, std::vector<Function>& late_names);

  void resume(const Module& module, const std::vector<std::uint64_t>& addresses);
  [[nodiscard]] JitImages::Backlog backlog() const;

 private:
  /// Bytes of names in a window, for runtimes whose shares are too small for even one.
  static constexpr std::size_t kSpareNames = 256U << 10U;

  struct Stored {
    std::uint32_t pid;
    Module module;
    std::vector<std::uint64_t> addresses;
  };

  void take_stored();
  void refresh(const std::shared_ptr<Runtime>& runtime);
  void refresh_waiting(bool all);
  /// Returns whether the budget for names was enough.
  bool answer(bool last);

  const std::shared_ptr<JitWatch> watch_;
  const JitLimits limits_;
  std::map<std::shared_ptr<Runtime>, JitQuestions> questions_;
  std::size_t spare_names_ = kSpareNames;
  Nanos give_up_at_ = INT64_MAX;  ///< Once sampling has ended.

  mutable std::mutex mutex_;  ///< Guards the rest.
  std::vector<Stored> stored_;
  /// Those that were behind at the last window.
  std::vector<std::weak_ptr<Runtime>> behind_;
};

}  // namespace pmc::collect
