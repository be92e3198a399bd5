// SPDX-License-Identifier: GPL-2.0-or-later
// The page and its API, as pmcd and pmcctl serve them to those whom they have admitted.
#pragma once

#include <condition_variable>
#include <mutex>

#include "base/cli/command.h"
#include "web/http_message.h"
#include "web/site/routes.h"

namespace pmc::web {

struct SiteSettings {
  Content content;
  query::QueryLimits limits;
};

/// --source-dir, --query-time and --query-memory.
void add_site_flags(cli::Command& command, SiteSettings& settings);

/// For any thread.
class Site : NonCopyable {
 public:
  void configure(SiteSettings settings);

  /// Whether the path, which starts at the site's root, is the page's or the API's.
  static bool has(std::string_view path) { return path == "/" || path.starts_with("/api/"); }
  /// For such a path, and GET or HEAD.
  Response answer(const Request& request, std::string_view path);

  /// It holds no data, and asks for the token if the API wants one.
  static Response page(const Request& request);
  static Response refusal(int status, const std::string& line);

 private:
  class Turn;

  Response ask(const Request& request, const std::string& route);

  std::mutex mutex_;
  std::condition_variable turn_ended_;
  SiteSettings settings_;
  int running_ = 0;
  int waiting_ = 0;
};

}  // namespace pmc::web
