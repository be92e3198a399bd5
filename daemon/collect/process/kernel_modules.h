// SPDX-License-Identifier: GPL-2.0-or-later
// What is loaded into the kernel right now.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace pmc::process {

struct LoadedModule {
  std::string name;
  std::uint64_t base = 0;  ///< Where its text starts; 0 if the kernel hides it.
  std::uint64_t size = 0;  ///< Of text and data, which from Linux 6.4 on lie apart.
  std::uint64_t load = 0;  ///< Differs for each time that it is loaded.
  bool starting = false;   ///< Its init code, which is freed afterwards, is still there.
  bool operator==(const LoadedModule&) const = default;
};

/// Leaves `load` 0.
std::vector<LoadedModule> parse_modules(std::string_view text);
std::vector<LoadedModule> loaded_modules();

/// How many uevents the kernel has sent. A module sends one when it has loaded and one as it goes.
std::uint64_t uevent_count();

/// The length of each compiled BPF function, by its address. Empty without CAP_SYS_ADMIN.
std::unordered_map<std::uint64_t, std::uint32_t> bpf_function_lengths();

}  // namespace pmc::process
