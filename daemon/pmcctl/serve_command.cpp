// SPDX-License-Identifier: GPL-2.0-or-later
#include <csignal>
#include <memory>

#include "base/cli/command.h"
#include "base/os/clock.h"
#include "base/os/poller.h"
#include "query/history.h"
#include "web/address.h"
#include "web/http_server.h"
#include "web/site/secret_site.h"

namespace pmc::pmcctl {
namespace {

struct ServeFlags {
  web::SiteSettings site;
  web::Address address = web::parse_address("0");
};

/// An address that stands for all of the machine's cannot be asked for.
web::Address address_to_print(web::Address bound) {
  if (bound.host == "0.0.0.0") bound.host = "127.0.0.1";
  if (bound.host == "::") bound.host = "::1";
  return bound;
}

int serve(ServeFlags flags) {
  const os::Signals signals{SIGINT, SIGTERM, SIGHUP};
  std::vector<std::string>& dirs = flags.site.content.dirs;
  if (dirs.empty()) dirs = {cli::kDefaultDir};
  std::ignore = query::History({.dirs = dirs}, os::wall_now());  // A wrong folder is told of now.

  web::TcpListener listener = web::listen_at(flags.address);
  const auto site = std::make_shared<web::SecretSite>(flags.site, flags.address.host);
  {
    const web::HttpServer server(std::move(listener.socket),
                                 [site](const web::Request& request) { return site->answer(request); });
    cli::print("http://" + address_to_print(listener.bound).spelled() + site->root() + "/\n");
    cli::tell(
        "whoever has this URL can see the history, and any file of yours that a program in it names as its "
        "source; Ctrl-C ends the server");
    if (!listener.bound.is_loopback())
      cli::tell(listener.bound.spelled() + " is open to the network, without encryption; ssh -L is safer");
    os::Poller poller;
    bool ending = false;
    poller.watch(signals.fd(), [&] { ending = true; });
    while (!ending) poller.wait(std::nullopt);
  }
  // An abandoned request may still be running, so the libraries' own objects must stay whole.
  std::quick_exit(EXIT_SUCCESS);
}

}  // namespace

void add_serve_command(cli::Command& program) {
  const auto flags = std::make_shared<ServeFlags>();
  cli::Command command = program.subcommand("serve", "Show the history in a browser, and serve a JSON API");
  command.option("-d,--dir", "DIR",
                 std::string("The store (") + cli::kDefaultDir + "); repeat it to add hosts up",
                 flags->site.content.dirs);
  command.option(
      "--listen", "ADDRESS", "A PORT on loopback, or HOST:PORT (any free port on loopback)",
      [&address = flags->address](const std::string& typed) { address = web::parse_address(typed); });
  command.option("--debug-dir", "DIR",
                 "Also look in this folder or file for debug data and old builds; may repeat",
                 flags->site.content.debug_dirs);
  web::add_site_flags(command, flags->site);
  command.examples(
      "  pmcctl serve                          the daemon's history; open the URL that it prints\n"
      "  pmcctl serve --dir prof --source-dir ~/src/solver\n"
      "  ssh -t -L 8080:127.0.0.1:8080 web1 pmcctl serve --listen 8080");
  command.action([flags] { return serve(*flags); });
}

}  // namespace pmc::pmcctl
