// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <fmt/format.h>

#include <atomic>
#include <cstdlib>
#include <sstream>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/lazy_library.h"
#include "base/text/escape.h"
#include "code/symbolizer.h"

namespace pmc::code {
namespace {

std::atomic<bool> user_was_told = false;

std::vector<std::string> urls_in(const char* list) {
  std::istringstream words(list == nullptr ? "" : list);
  std::vector<std::string> urls;
  for (std::string url; words >> url;) urls.push_back(url);
  return urls;
}

/// libdebuginfod brings in an HTTP and a TLS library, which no one else should pay for.
#define PMC_DEBUGINFOD(name) \
  os::find_function<decltype(debuginfod_##name)>(PMC_SONAME_debuginfod, "debuginfod_" #name)

int is_overdue(debuginfod_client* client, long /*done*/, long /*total*/) {
  return os::monotonic_now() > *static_cast<Nanos*>(PMC_DEBUGINFOD(get_user_data)(client)) ? 1 : 0;
}

}  // namespace

void check_debuginfod_servers(const std::string& urls) {
  for (const std::string& url : urls_in(urls.c_str())) {
    const bool known =
        url.starts_with("http://") || url.starts_with("https://") || url.starts_with("file://");
    if (known && !url.ends_with("://") && url.find(',') == std::string::npos) continue;
    throw UsageError("'" + url + "' is not a server's URL", "write each like https://debuginfod.debian.net");
  }
}

// The library takes its servers only from the variable. Once that exists, glibc changes it by swapping
// one pointer and frees nothing, so other threads may be reading the environment.
void set_debuginfod_servers(const std::vector<std::string>& urls) {
  const std::string list = fmt::to_string(fmt::join(urls, " "));
  if (setenv(DEBUGINFOD_URLS_ENV_VAR, list.c_str(), 1) != 0) throw std::bad_alloc();
  user_was_told = true;
}

bool debuginfod_configured() {
  return !urls_in(secure_getenv(DEBUGINFOD_URLS_ENV_VAR)).empty();
}

std::string debuginfod_notice() {
  if (PMC_DEBUGINFOD(get_user_data) == nullptr)
    return "no debuginfod server is asked, since " PMC_SONAME_debuginfod " cannot be loaded; install it";
  std::string servers;
  for (std::string url : urls_in(secure_getenv(DEBUGINFOD_URLS_ENV_VAR))) {
    const std::size_t slashes = url.find("://");
    const std::size_t host = slashes == std::string::npos ? 0 : slashes + 3;
    const std::size_t at = url.rfind('@', url.find('/', host));
    if (at != std::string::npos && at >= host) url.erase(host, at + 1 - host);
    servers.append(servers.empty() ? "" : ", ").append(url);
  }
  return "asking " + servers + " for debug files, by the build IDs of sampled programs";
}

os::Fd fetch_from_debuginfod(const std::string& build_id, Artifact artifact) {
  if (build_id.empty() || !debuginfod_configured()) return {};
  const bool usable = PMC_DEBUGINFOD(get_user_data) != nullptr;
  if (!user_was_told.exchange(true)) {
    os::write_all(
        STDERR_FILENO,
        fmt::format("{}: {}{} unset {} to stop that\n", program_invocation_short_name,
                    text::printable(debuginfod_notice()), usable ? ";" : ", or", DEBUGINFOD_URLS_ENV_VAR));
  }
  if (!usable) return {};
  const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(PMC_DEBUGINFOD(begin)(),
                                                                             PMC_DEBUGINFOD(end));
  if (!client) return {};
  Nanos deadline = os::monotonic_now() + kMinute;
  PMC_DEBUGINFOD(set_user_data)(client.get(), &deadline);
  PMC_DEBUGINFOD(set_progressfn)(client.get(), is_overdue);
  auto* find =
      artifact == Artifact::executable ? PMC_DEBUGINFOD(find_executable) : PMC_DEBUGINFOD(find_debuginfo);
  // With a length of 0 the ID is taken as hexadecimal text.
  return os::Fd(find(client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, nullptr));
}

}  // namespace pmc::code
