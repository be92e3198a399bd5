// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "web/http_message.h"

namespace pmc::web {

/// Packs the body with gzip, if the client takes that.
void compress_for(const Request& request, Response& response);

}  // namespace pmc::web
