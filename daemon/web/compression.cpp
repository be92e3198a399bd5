// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/compression.h"

#include <sstream>

#include "present/gzip.h"

namespace pmc::web {
namespace {

bool accepts_gzip(const Request& request) {
  std::istringstream codings(request.header("accept-encoding"));
  for (std::string coding; std::getline(codings, coding, ',');) {
    std::erase(coding, ' ');
    if (coding == "gzip") return true;
    if (coding.starts_with("gzip;q=")) return coding.find_first_of("123456789") != std::string::npos;
  }
  return false;
}

}  // namespace

void compress_for(const Request& request, Response& response) {
  response.headers["Vary"] = "Accept-Encoding";
  if (!accepts_gzip(request)) return;
  response.body = present::gzip(response.body);
  response.headers["Content-Encoding"] = "gzip";
}

}  // namespace pmc::web
