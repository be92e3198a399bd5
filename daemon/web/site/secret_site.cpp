// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/site/secret_site.h"

#include <unistd.h>

#include "base/os/file.h"
#include "base/text/hex.h"
#include "web/admission.h"

namespace pmc::web {

SecretSite::SecretSite(SiteSettings settings, std::string listen_host)
    : listen_host_(std::move(listen_host)) {
  constexpr std::size_t kSecretBytes = 16;
  std::string secret(kSecretBytes, '\0');
  if (getentropy(secret.data(), secret.size()) != 0)
    throw Error("cannot make a secret: " + os::error_text(errno), "allow the system call getrandom");
  root_ = "/" + text::to_hex(secret);
  site_.configure(std::move(settings));
}

Response SecretSite::answer(const Request& request) {
  if (!names_this_machine(request.header("host"), listen_host_, request.socket))
    return Site::refusal(403, "the Host header does not name this machine; ask for localhost or the address");
  const std::string_view whole = request.path;
  const std::string_view path = whole.substr(std::min(whole.size(), root_.size()));
  if (!same_secret(whole.substr(0, root_.size()), root_) || (!path.empty() && !Site::has(path)))
    return Site::refusal(404, "there is no such page; open the URL that pmcctl serve printed");
  if (request.method != "GET" && request.method != "HEAD") {
    Response refusal = Site::refusal(405, "this server is read-only; use GET");
    refusal.headers["Allow"] = "GET, HEAD";
    return refusal;
  }
  if (path.empty())
    return {.status = 308, .headers = {{"Location", root_ + "/"}, {"Cache-Control", "no-store"}}};
  return site_.answer(request, path);
}

}  // namespace pmc::web
