// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

namespace pmc::symbols {

/// `camlShop__total_12`, `camlShop.total_12` and `camlShop$total_12` are all `Shop.total_12`.
std::string demangle_ocaml(std::string_view symbol);

}  // namespace pmc::symbols
