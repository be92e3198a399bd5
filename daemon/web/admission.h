// SPDX-License-Identifier: GPL-2.0-or-later
// Who gets an answer from the endpoint.
#pragma once

#include <optional>
#include <string>

#include "web/http_message.h"

namespace pmc::web {

/// Its time does not depend on where they differ. The secret is not empty.
bool same_secret(std::string_view given, std::string_view secret);

/// For a Host header. A web page whose own name has been pointed at this machine makes a browser send that
/// name.
bool names_this_machine(std::string header, const std::string& listen_host, int connection);

/// The secret in a token file. Throws Error.
std::string read_token(const std::string& path);

/// Whether an Authorization header holds the token, which is not empty.
bool bears_token(std::string_view authorization, std::string_view token);

/// Why a request without a token is not known to come from a local user who may read the store, and
/// the remedy. `listen_host` is the host of --listen, as it was typed.
std::optional<std::string> objection_to(const Request& request, const std::string& listen_host,
                                        const std::string& store_dir);

}  // namespace pmc::web
