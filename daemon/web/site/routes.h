// SPDX-License-Identifier: GPL-2.0-or-later
// The routes of the API, which run in a query's own process. docs/api.md describes them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "query/browse/query_process.h"

namespace pmc::web {

/// What a server shows. No request can change it.
struct Content {
  std::vector<std::string> dirs;
  std::vector<std::string> debug_dirs;
  std::vector<std::string> source_dirs;
  bool only_public = false;  ///< Code must be readable by all, and so must source outside `source_dirs`.
};

struct Question {
  Content content;
  std::string route;  ///< "report".
  std::multimap<std::string, std::string> parameters;
};

std::vector<std::string> route_names();

/// For query::ask_query_process(). The answer is an HTTP status and JSON.
query::Words words_of(const Question& question);

/// For the start of main(). If this is a query's process, it answers and does not return.
void answer_if_query_process(int argc, char** argv);

}  // namespace pmc::web
