// SPDX-License-Identifier: GPL-2.0-or-later
#include <spdlog/spdlog.h>

#include <csignal>
#include <filesystem>

#include "cli/command.h"
#include "pmcd/detach.h"
#include "pmcd/requests.h"
#include "service/control.h"
#include "text/quantity.h"

namespace pmc::pmcd {
namespace {

struct Settings {
  std::string dir = cli::kDefaultDir;
  service::Options sampling;
  store::Limits limits;
  bool start = false;
  bool foreground = false;
};

int run_daemon(Settings& settings) {
  service::check_options(settings.sampling);
  for (std::string& dir : settings.sampling.debug_dirs) dir = std::filesystem::absolute(dir);
  Detachment detachment(settings.foreground);
  const os::Signals signals{SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
  service::Archive archive(settings.dir, settings.limits);
  detachment.log_to(archive.dir());

  bool ending = false;
  os::Poller poller;
  markers::Receiver markers(archive.dir());
  service::Supervisor supervisor(settings.sampling, archive, poller, settings.start);
  const service::ControlServer control(
      archive.dir(), poller, [&](const std::string& request, bool may_control) {
        supervisor.mark(markers.drain());  // A marker that was sent before a stop belongs to the run.
        return serve_request(request, may_control, supervisor, archive, ending);
      });
  poller.watch(markers.fd(), [&] { supervisor.mark(markers.drain()); });
  poller.watch(signals.fd(), [&] {
    const int number = signals.take().number;
    ending = ending || number == SIGINT || number == SIGTERM;
  });

  detachment.ready();
  while (!ending) poller.wait(supervisor.tick());
  supervisor.suspend();
  spdlog::info("ended");
  return EXIT_SUCCESS;
}

void add_store_flags(cli::Command& program, Settings& settings) {
  store::Limits& limits = settings.limits;
  program.option("--dir", "DIR", "The store's folder (/var/lib/pmcd)", settings.dir);
  program.option("--keep", "TIME", "How long history is kept (30d)",
                 [&limits](const std::string& typed) { limits.keep = text::parse_duration(typed); });
  program.option("--max-size", "SIZE", "The most that the whole folder may take (1GiB)",
                 [&limits](const std::string& typed) { limits.max_size = text::parse_size(typed); });
  program.option("--keep-windows", "TIME", "When windows roll up into minutes (2d)",
                 [&limits](const std::string& typed) { limits.keep_windows = text::parse_duration(typed); });
  program.option("--keep-minutes", "TIME", "When minutes roll up into hours (7d)",
                 [&limits](const std::string& typed) { limits.keep_minutes = text::parse_duration(typed); });
}

void define_program(cli::Command& program) {
  const auto settings = std::make_shared<Settings>();
  service::add_sampling_flags(program, settings->sampling);
  service::add_window_flags(program, settings->sampling);
  add_store_flags(program, *settings);
  program.flag("--start", settings->start, "Sample at once, rather than wait for pmcctl start");
  program.flag("--foreground", settings->foreground, "Stay in the foreground, and log to standard error");
  program.examples(
      "  pmcd --events cycles,dcache-miss      then: pmcctl start, pmcctl stop\n"
      "  pmcd --start -F 99 --keep 90d         always on, cheaply");
  program.action([settings] { return run_daemon(*settings); });
}

}  // namespace
}  // namespace pmc::pmcd

int main(int argc, char** argv) {
  return pmc::cli::run_program("pmcd",
                               "Samples hardware events on the whole machine, and keeps their history.", argc,
                               argv, pmc::pmcd::define_program);
}
