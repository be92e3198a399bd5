// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/image.h"

namespace pmc {

std::uint32_t FrameWriter::add(const Module& module) {
  auto entry = modules_.find(std::tie(module.identity, module.name, module.pending));
  if (entry == modules_.end()) {
    entry =
        modules_.try_emplace({module.identity, module.name, module.pending}, window_.modules.size()).first;
    window_.modules.push_back(module);
  }
  std::string& reason = window_.modules[entry->second].unnamed_reason;
  if (reason.empty()) reason = module.unnamed_reason;
  return entry->second;
}

bool FrameWriter::admit_name(std::uint32_t module, std::size_t bytes) {
  const ModuleKind kind = window_.modules[module].kind;
  if (kind == ModuleKind::kernel || kind == ModuleKind::kernel_module) return true;  // No user chooses these.
  std::size_t& own = name_bytes_by_module_[module];
  if (own + bytes > kAssuredNameBytes && own + name_bytes_ + bytes > kNameBytes) return false;
  own += bytes;
  name_bytes_ += bytes;
  return true;
}

Frame FrameWriter::frame(std::uint32_t module, const Function& function, std::uint64_t offset) {
  const std::tuple key(module, function.start, std::hash<std::string>()(function.name));
  const auto known = functions_.find(key);
  if (known != functions_.end() && window_.functions[known->second].name == function.name)
    return {known->second, offset};
  if (function.named && !admit_name(module, function.name.size())) {
    Module& home = window_.modules[module];
    home.unnamed_reason =
        "its names were too many and too long for one window; sample with a shorter --window";
    return frame(module, bare_offset(function.start, home.name), offset);
  }
  const auto index = static_cast<std::uint32_t>(window_.functions.size());
  functions_[key] = index;
  window_.functions.emplace_back(function).module = module;
  return {index, offset};
}

Frame FrameWriter::unnamed(const Module& module, std::string name) {
  return frame(add(module), {.name = std::move(name), .named = false}, 0);
}

}  // namespace pmc
