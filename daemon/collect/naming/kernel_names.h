// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "base/model/window.h"
#include "code/symbolizer.h"

namespace pmc::collect {

/// Demangles the names of the window's functions in the kernel, parts of which may be written in Rust. One
/// that is not ready in time stays mangled. `id` is the same at each call, and stands for no table.
void demangle_kernel_names(code::Symbolizer& symbolizer, code::TableId id, Window& window);

}  // namespace pmc::collect
