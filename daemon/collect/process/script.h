// SPDX-License-Identifier: GPL-2.0-or-later
// What an interpreter's process runs. Its other arguments may hold secrets, so nothing of them leaves here.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace pmc::process {

/// Whether a process of this name, such as "python3.11" or "java", runs scripts.
bool is_interpreter(std::string_view name);

/// The script, module, main class or jar in a command line, without its folders. It is empty wherever that is
/// in doubt: an option that is not known may have taken the next word as its value.
std::string script_in(std::span<const std::string> words);

/// That of a running process, if it is still the interpreter of this name. It can wait on the process's
/// locks.
std::string read_script(std::uint32_t pid, std::string_view name);

/// One thread sets the name once, and others may then read it.
struct Script {
  std::string name;
  std::atomic<bool> known = false;
};

}  // namespace pmc::process
