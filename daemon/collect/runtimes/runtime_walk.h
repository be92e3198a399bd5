// SPDX-License-Identifier: GPL-2.0-or-later
// The runtime's part in walking one stack, and putting its frames among the native ones.
#pragma once

#include "code/unwind/walk.h"
#include "collect/runtimes/runtime_process.h"

namespace pmc::collect {

/// Asks about all the code that a sample's frames may have. Returns whether any of it has to be read.
bool ask_about(RuntimeProcess& process, const Sample& sample, std::vector<pmcs_runtime_frame>& scratch);

/// For the counting thread.
class RuntimeWalk final : public unwind::GeneratedCode {
 public:
  using Locate = std::function<CodeLocation(std::size_t index)>;

  /// `process` is null if the sample's has no runtime. Both must last until the next call.
  void begin(RuntimeProcess* process, const Sample& sample);
  [[nodiscard]] bool has_runtime() const { return process_ != nullptr; }
  /// Whether the runtime walks and names the code at that address.
  [[nodiscard]] bool owns(std::uint64_t address) const override {
    return instance_ != nullptr && instance_->runtime.owns(instance_->layout, address);
  }
  bool walk(pmcs_registers& registers, std::uint64_t stack_address, ByteSpan stack, std::size_t room,
            std::vector<std::uint64_t>& frames) override;

  /// After the native walk: a job that the sample must wait for, or null.
  std::shared_ptr<RuntimeJob> awaited();
  /// Appends the locations of all user frames, of both kinds, and returns whether the stack is whole.
  bool finish(std::span<const std::uint64_t> native, bool whole, const Locate& locate,
              std::vector<CodeLocation>& locations);

 private:
  /// Null if the frame's code is not known.
  const KnownCode::Entry* look_up(const pmcs_runtime_frame& frame);
  /// Returns whether the native frames alone are to count as all there is.
  bool explain_absence(std::span<const std::uint64_t> native);

  RuntimeProcess* process_ = nullptr;
  RuntimeInstance* instance_ = nullptr;
  const Sample* sample_ = nullptr;
  bool may_walk_ = false;
  std::shared_ptr<RuntimeJob> awaited_;
  std::vector<pmcs_runtime_frame> frames_;
  std::vector<const KnownCode::Entry*> entries_;  ///< Of the frames, once they have been looked up.
  std::vector<pmcs_runtime_frame> suspects_;
  std::vector<CodeLocation> native_;
  std::vector<runtimes::Slot> slots_;
};

}  // namespace pmc::collect
