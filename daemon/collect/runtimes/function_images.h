// SPDX-License-Identifier: GPL-2.0-or-later
// The functions of interpreted code as images, whose offsets are lines. All processes share them.
#pragma once

#include <map>
#include <memory>

#include "code/runtimes/runtime.h"
#include "collect/naming/image.h"

namespace pmc::collect {

/// For the counting thread.
class FunctionImages : NonCopyable {
 public:
  /// Beyond this, only users with less than an equal share of it get new images.
  static constexpr std::size_t kMostBytes = 12U << 20U;

  /// A new one is charged to the user. It is null if that user has no room.
  std::shared_ptr<Image> image_of(const runtimes::Runtime& runtime, const runtimes::SourceFunction& function,
                                  std::uint32_t user);
  [[nodiscard]] bool has_room(std::uint32_t user) const;
  /// For a frame whose code could not be named,
  const std::shared_ptr<Image>& unnamed(const runtimes::Runtime& runtime);
  /// and for Slot::Kind::host.
  const std::shared_ptr<Image>& host(const runtimes::Runtime& runtime);

  /// Forgets those that nobody else holds.
  void sweep();
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  class FunctionImage;

  template <typename Thing>
  struct Charged {
    std::shared_ptr<Thing> thing;
    std::uint32_t user = 0;
    std::uint32_t bytes = 0;
  };
  template <typename Thing>
  Charged<Thing> charge(std::shared_ptr<Thing> thing, std::uint32_t user, std::size_t bytes);

  // The keys' texts lie in the values. They are not hashed, since a process could choose them to collide.
  std::map<std::tuple<const Module*, std::uint32_t, std::string_view>, Charged<FunctionImage>> functions_;
  std::map<std::pair<std::string_view, std::string_view>, Charged<const Module>> modules_;
  std::map<std::uint32_t, std::size_t> bytes_by_user_;
  std::map<const runtimes::Runtime*, std::shared_ptr<Image>> unnamed_;
  std::map<const runtimes::Runtime*, std::shared_ptr<Image>> hosts_;
  std::size_t bytes_ = 0;
};

}  // namespace pmc::collect
