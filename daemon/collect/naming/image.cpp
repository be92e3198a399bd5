// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/image.h"

namespace pmc {

std::uint32_t FrameWriter::add(const Module& module) {
  const auto [entry, added] = modules_.try_emplace({module.identity, module.name}, window_.modules.size());
  if (added) window_.modules.push_back(module);
  std::string& reason = window_.modules[entry->second].unnamed_reason;
  if (reason.empty()) reason = module.unnamed_reason;
  return entry->second;
}

Frame FrameWriter::frame(std::uint32_t module, Function function, std::uint64_t offset) {
  function.module = module;
  const auto [entry, added] =
      functions_.try_emplace({module, function.start, function.name}, window_.functions.size());
  if (added) window_.functions.push_back(std::move(function));
  return {entry->second, offset};
}

Frame FrameWriter::unnamed(const Module& module, std::string name) {
  return frame(add(module), {.name = std::move(name), .named = false}, 0);
}

}  // namespace pmc
