// SPDX-License-Identifier: GPL-2.0-or-later
// Runs libiberty's demanglers, for which a name of 33 bytes can stand for years of work or terabytes of text.
// It uses the process's timer of user time, so it is for a program with one thread.
#pragma once

#include <string>
#include <string_view>

#include "code/demangle_request.h"

namespace pmc::symbols {

struct Demangled {
  std::string name;  ///< As it was given, if it is not valid, unfolds to more than 16 KiB or runs away.
  bool ran_away = false;
};

/// A name of C++ or Rust (both manglings) as people write it. `@plt` is kept. The name runs away if it takes
/// more than `limit` of CPU time.
Demangled demangle(std::string_view symbol, Nanos limit = code::kDemangleLimit);

/// Stops early after a name that runs away, and when its slice of time or of output is used up.
code::DemangleReply demangle_batch(const code::DemangleRequest& request);

/// A demangler was stopped at a point where it may have been allocating, so the process should end soon.
bool heap_is_in_doubt();

}  // namespace pmc::symbols
