// SPDX-License-Identifier: GPL-2.0-or-later
// The functions of interpreted code as images, whose offsets are lines. All processes share them.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "code/runtimes/runtime.h"
#include "collect/naming/image.h"

namespace pmc::collect {

/// For the counting thread.
class FunctionImages : NonCopyable {
 public:
  std::shared_ptr<Image> image_of(const runtimes::Runtime& runtime, const runtimes::SourceFunction& function);
  /// For a frame whose code could not be named,
  const std::shared_ptr<Image>& unnamed(const runtimes::Runtime& runtime);
  /// and for Slot::Kind::host.
  const std::shared_ptr<Image>& host(const runtimes::Runtime& runtime);

  /// Forgets those that nobody else holds.
  void sweep();
  /// About what the image of a function takes.
  static std::size_t bytes_of(const runtimes::SourceFunction& function) { return 256 + function.name.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  class FunctionImage;

  std::unordered_multimap<std::uint64_t, std::shared_ptr<FunctionImage>> functions_;  ///< By a hash of each.
  std::unordered_map<std::string, std::shared_ptr<const Module>> modules_;            ///< By identity and path.
  std::map<const runtimes::Runtime*, std::shared_ptr<Image>> unnamed_;
  std::map<const runtimes::Runtime*, std::shared_ptr<Image>> hosts_;
  std::size_t bytes_ = 0;
};

}  // namespace pmc::collect
