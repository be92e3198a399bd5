// SPDX-License-Identifier: GPL-2.0-or-later
// arm64's calls leave the return address in a register, perhaps signed.
#pragma once

#include <cstdint>

#include "code/unwind/walk.h"

namespace pmc::unwind {

/// Whether the arm64 function at `code`, with these registers, has no frame record just now: it is a leaf,
/// or in its prologue or epilogue. A chain of frame pointers then lacks its caller, which is in the link
/// register. False if the code has no table.
bool link_holds_caller(const Code& code, uint64_t sp, uint64_t fp);

/// The bits in which this machine signs return addresses; 0 if it does not.
uint64_t signature_mask();

}  // namespace pmc::unwind
