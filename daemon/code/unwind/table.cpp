// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/table.h"

#include <pmcsample/unwind_table.h>

#include "base/model/error.h"

namespace pmc::unwind {

Table::Table(std::vector<uint32_t> words) : words_(std::move(words)) {
  if (!pmcs_unwind_table_is_sound(header(), bytes().size())) throw Error("the unwind table is malformed");
}

const pmcs_unwind_header* Table::header() const {
  return reinterpret_cast<const pmcs_unwind_header*>(words_.data());
}

}  // namespace pmc::unwind
