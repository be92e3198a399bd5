// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/protocol.h"

namespace pmc::code {

std::string_view protocol_version() {
  return PMCSAMPLE_VERSION;
}

}  // namespace pmc::code
