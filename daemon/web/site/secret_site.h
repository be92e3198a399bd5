// SPDX-License-Identifier: GPL-2.0-or-later
// What pmcctl serve answers: the site below a random path, which only its printed URL has.
#pragma once

#include "web/site/site.h"

namespace pmc::web {

/// For any thread.
class SecretSite {
 public:
  /// `listen_host` is the host of --listen, as it was typed. Throws Error.
  SecretSite(SiteSettings settings, std::string listen_host);

  /// "/SECRET".
  [[nodiscard]] const std::string& root() const { return root_; }
  Response answer(const Request& request);

 private:
  std::string root_;
  std::string listen_host_;
  Site site_;
};

}  // namespace pmc::web
