// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/model/frame.h"

#include <fmt/core.h>

#include <array>

namespace pmc {

const ModuleTraits& traits_of(ModuleKind kind) {
  constexpr const char* kRewritten = "the kernel rewrites its code as it runs, and no file holds what ran";
  // In the order of ModuleKind. A JIT compiles one function many times, and [idle] gathers all kernels.
  static constexpr std::array<ModuleTraits, 10> kTraits{{
      {false, false, false, "unknown", "the file that held this code is unknown"},
      {true, true, true, "program"},
      {false, false, true, "kernel", kRewritten},
      {false, false, true, "kernel", kRewritten},
      {false, false, true, "library", "the vdso is in no file"},
      {false, false, false, "jit", "JIT code is gone with its process"},
      {false, false, true, "kernel", kRewritten},
      {false, false, false, "remark", kRewritten},
      {false, false, false, "remark", "these events were counted, but not sampled"},
      {false, true, true, "interpreted"},
  }};
  const auto number = static_cast<std::size_t>(kind);
  return kTraits[number < kTraits.size() ? number : 0];
}

std::string_view build_of(std::string_view identity) {
  return identity.starts_with(kBuildIdPrefix) ? identity.substr(0, identity.find('+')) : identity;
}

bool is_same_code(std::string_view identity, std::string_view other) {
  const auto code_hash = [](std::string_view whole) {
    const std::string_view hashes = whole.substr(build_of(whole).size());
    return hashes.substr(0, hashes.find('+', 1));
  };
  return build_of(identity) == build_of(other) &&
         (code_hash(identity).empty() || code_hash(other).empty() || code_hash(identity) == code_hash(other));
}

std::string build_id_of(const Module& module) {
  if (!module.identity.starts_with(kBuildIdPrefix)) return {};
  std::string id(build_of(module.identity).substr(kBuildIdPrefix.size()));
  return id.size() > 2 && id.find_first_not_of("0123456789abcdef") == std::string::npos ? id : "";
}

Function bare_offset(std::uint64_t offset, const std::string& module_name) {
  return {.start = offset, .name = fmt::format("{}+{:#x}", module_name, offset), .named = false};
}

std::string process_name(const std::string& program, const std::string& script) {
  return script.empty() ? program : program + " [" + script + "]";
}

std::pair<std::string_view, std::string_view> split_process_name(std::string_view name) {
  const std::size_t open = name.find(" [");
  if (open == std::string_view::npos || !name.ends_with(']')) return {name, ""};
  return {name.substr(0, open), name.substr(open + 2, name.size() - open - 3)};
}

}  // namespace pmc
