// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "collect/waits/hook.h"

namespace pmc::waits {

/// The hook of bpf/waits.bpf.c, for whole CPUs. Throws Error, whose text follows "since".
std::unique_ptr<Hook> open_bpf_hook(const source::Settings& settings);

}  // namespace pmc::waits
