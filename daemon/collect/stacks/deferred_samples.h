// SPDX-License-Identifier: GPL-2.0-or-later
// Samples whose stacks lead into a file that is still being read, or into a runtime's code. They are set
// aside, so that counting goes on.
#pragma once

#include <map>
#include <optional>

#include "collect/aggregate/aggregator.h"
#include "collect/naming/image.h"
#include "collect/process/process_table.h"
#include "collect/stacks/shared_slices.h"

namespace pmc::collect {

class RuntimeProcess;

/// A sample, with all that its walk needs of a process that may meanwhile change or end.
struct DeferredSample {
  Sample sample;
  std::shared_ptr<const Task> task;
  CodeLocation place;
  std::vector<CodeLocation> kernel_callers;
  std::shared_ptr<process::Process> process;  ///< A copy, without its threads.
  std::shared_ptr<Image> generated_code;      ///< Null if the process had none.
  std::size_t bytes = 0;
  std::shared_ptr<RuntimeProcess> runtime;    ///< Null if it had none.
  std::optional<std::size_t> trusted_frames;  ///< If not all that the module walked can be trusted.
  std::vector<aggregate::OperationLocations> operations;  ///< Of those that the sample still has.
};

/// Keeps samples by the image that each waits for.
class DeferredSamples {
 public:
  struct Group {
    std::shared_ptr<Image> image;
    Unwinding::Coming coming;
    std::vector<DeferredSample> samples;
    std::size_t bytes = 0;
    SharedSlices slices;
  };

  void add(const std::shared_ptr<Image>& image, const Unwinding::Coming& coming, DeferredSample sample);
  /// Removes the samples of an image for which `coming` returns nothing. It tells the news of the others.
  std::optional<Group> take_ready(
      const std::function<std::optional<Unwinding::Coming>(const std::shared_ptr<Image>&)>& coming);
  /// Removes the largest group of the user whose samples take most room. There must be one.
  Group take_largest();

  [[nodiscard]] bool empty() const { return groups_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// The latest of the times since which the groups' users have kept the readers busy.
  [[nodiscard]] Nanos newest_wait() const;

 private:
  using Groups = std::map<const Image*, Group>;
  Group take(Groups::iterator group);

  Groups groups_;
  std::size_t bytes_ = 0;
};

}  // namespace pmc::collect
