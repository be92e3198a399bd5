// SPDX-License-Identifier: GPL-2.0-or-later
// Large libraries that few commands use. Linking them would cost every start their relocations.
#pragma once

#include <dlfcn.h>

#include <string>

#include "base/model/error.h"

namespace pmc::os {

/// Null if the library or the function is missing. The library stays loaded.
template <typename Function>
Function* find_function(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_NOW);
  return handle != nullptr ? reinterpret_cast<Function*>(dlsym(handle, name)) : nullptr;
}

template <typename Function>
Function* require_function(const char* library, const char* name) {
  auto* const function = find_function<Function>(library, name);
  if (function == nullptr) throw Error(std::string("cannot load ") + library, "install its package");
  return function;
}

}  // namespace pmc::os

/// A function of the library, which is loaded at its first use. Throws Error.
#define PMC_LAZY(library, name)                                                                \
  [] {                                                                                         \
    static auto* const function = ::pmc::os::require_function<decltype(name)>(library, #name); \
    return function;                                                                           \
  }()
