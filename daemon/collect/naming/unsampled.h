// SPDX-License-Identifier: GPL-2.0-or-later
// Who and where the events are that were counted and not sampled.
#pragma once

#include <memory>

#include "collect/naming/image.h"

namespace pmc::collect {

class UnsampledImage : public Image {
 public:
  static constexpr const char* kName = "[unsampled]";

  static const std::shared_ptr<const Task>& task() {
    static const auto nobody = std::make_shared<const Task>(Task{0, 0, kName, kName});
    return nobody;
  }

  std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) override {
    const std::uint32_t module = writer.add({ModuleKind::unsampled, "unsampled", kName});
    return {offsets.size(), writer.frame(module, {.name = kName}, 0)};
  }
};

}  // namespace pmc::collect
