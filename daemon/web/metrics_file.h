// SPDX-License-Identifier: GPL-2.0-or-later
// The file that node exporter's textfile collector reads.
#pragma once

#include <string>
#include <string_view>

#include "web/permissions.h"

namespace pmc::web {

/// Whom node exporter runs as, as far as the file's folder and the user database tell.
Readers likely_exporter(const std::string& path);

/// Replaces the file whole. Returns false if its filesystem has no ACLs, so that only its group can
/// read it. Throws Error, as for a file there that is not ours.
bool write_metrics_file(const std::string& path, std::string_view metrics, const Readers& readers);

/// Unless it is not ours any more.
void remove_metrics_file(const std::string& path);

}  // namespace pmc::web
