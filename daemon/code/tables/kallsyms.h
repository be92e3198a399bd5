// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel's symbols, from /proc/kallsyms. No user can craft them, so they need no Symbolizer.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "code/tables/symbol_table.h"

namespace pmc::symbols {

struct KernelSymbols {
  std::uint64_t text_start = 0;  ///< 0 if the kernel hides its addresses.
  std::uint64_t text_end = 0;
  SymbolTable core;
  /// By the name in brackets: a module, "bpf" or "__builtin__ftrace". Sorted and disjoint. The
  /// kernel gives no sizes, so where no symbol of the same owner follows, one ends with its page.
  std::map<std::string, std::vector<SymbolRange>, std::less<>> others;
  Bytes other_names;
};

/// Without `core`, only what lies outside the kernel's own image is kept. Empty if the file cannot be read.
KernelSymbols read_kallsyms(const std::string& path, bool core);

/// The identity of the kernel or of a module, from its file of notes in /sys; `otherwise` without a build ID.
std::string identity_in_notes(const std::string& path, const std::string& otherwise);

}  // namespace pmc::symbols
