// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pmc::code {

/// How this program's symbolizer processes fare.
struct PoolStatus {
  struct FatalInput {
    std::string name;
    std::string reason;  ///< "cause; remedy".
  };

  std::size_t running = 0;
  std::uint64_t started = 0;
  std::uint64_t killed = 0;  ///< By their input: at a limit, or in a crash.
  std::string problem;       ///< "cause; remedy", if the last worker could not be started.
  /// The parts of the sandbox that the last worker lacked, each as "part (cause)".
  std::vector<std::string> missing;
  std::size_t fatal_inputs = 0;
  std::vector<FatalInput> last_fatal_inputs;  ///< A few, newest first.
};

}  // namespace pmc::code
