// SPDX-License-Identifier: GPL-2.0-or-later
// One HTTP request and its response.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace pmc::web {

struct Request {
  std::string method;
  std::string path;
  std::multimap<std::string, std::string> parameters;
  /// The names are in lower case. The values of one that is repeated are joined with ", ".
  std::map<std::string, std::string> headers;
  int socket = -1;                  ///< Only for asking who is at its other end.
  std::function<bool()> abandoned;  ///< Whether nobody waits for the response any more.

  /// Empty if there is none.
  [[nodiscard]] std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct Response {
  int status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::map<std::string, std::string> headers;
};

using Handler = std::function<Response(const Request&)>;

}  // namespace pmc::web
