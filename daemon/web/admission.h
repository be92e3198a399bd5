// SPDX-License-Identifier: GPL-2.0-or-later
// Who gets an answer from the endpoint.
#pragma once

#include <optional>
#include <string>

#include "web/http_message.h"

namespace pmc::web {

/// The secret in a token file. Throws Error.
std::string read_token(const std::string& path);

/// Whether an Authorization header holds the token, which is not empty.
bool bears_token(std::string_view authorization, std::string_view token);

/// Why a request without a token is not known to come from a local user who may read the store, and
/// the remedy. `listen_host` is the host of --listen, as it was typed.
std::optional<std::string> objection_to(const Request& request, const std::string& listen_host,
                                        const std::string& store_dir);

}  // namespace pmc::web
