// SPDX-License-Identifier: GPL-2.0-or-later
// One HTTP request and its response, as bytes in memory. cpp-httplib reads and writes them.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace pmc::publish {

struct Request {
  std::string method;
  std::string path;
  std::multimap<std::string, std::string> parameters;
  std::string authorization;
  std::function<bool()> abandoned;  ///< Whether nobody waits for the response any more.
};

struct Response {
  int status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::map<std::string, std::string> headers;
};

using Handler = std::function<Response(Request)>;

/// The whole response to the request that `head` begins. Its body, if it has one, is never read.
std::string answer_message(const std::string& head, const Handler& handler);

}  // namespace pmc::publish
