// SPDX-License-Identifier: GPL-2.0-or-later
// The field lists of the model's types.
#pragma once

#include "base/model/frame.h"
#include "code/worker/message.h"

namespace pmc::code {

PMC_MESSAGE(Module, kind, identity, name, path, unnamed_reason, pending, kept_in)
PMC_MESSAGE(Function, module, start, size, name, named)

}  // namespace pmc::code
