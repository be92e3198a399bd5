// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/kernel_names.h"

#include "code/tables/plain_name.h"

namespace pmc::collect {

void demangle_kernel_names(code::Symbolizer& symbolizer, code::TableId id, Window& window) {
  std::vector<Function*> mangled;
  code::Names names;
  for (Function& function : window.functions) {
    const ModuleKind kind = window.modules[function.module].kind;
    if ((kind != ModuleKind::kernel && kind != ModuleKind::kernel_module) ||
        !symbols::is_mangled(function.name))
      continue;
    mangled.push_back(&function);
    names.functions.push_back(function);
  }
  symbolizer.demangle(id, 0, names);
  for (std::size_t i = 0; i < mangled.size(); ++i) mangled[i]->name = std::move(names.functions[i].name);
}

}  // namespace pmc::collect
