// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include <filesystem>

#include "base/cli/command.h"
#include "base/os/heap.h"
#include "code/symbolizer.h"
#include "pmcd/daemon.h"
#include "pmcd/readers.h"
#include "web/site/routes.h"

namespace pmc::pmcd {
namespace {

/// Under systemd the usual folders for scratch files and downloads are read-only, and the unit has one of
/// its own. SQLite and libdebuginfod take theirs from the environment.
void use_cache_folder() {
  const char* folders = secure_getenv("CACHE_DIRECTORY");
  if (folders == nullptr) return;
  const std::string list = folders;
  const std::string folder = list.substr(0, list.find(':'));
  setenv("TMPDIR", folder.c_str(), 0);
  setenv("DEBUGINFOD_CACHE_PATH", (folder + "/debuginfod").c_str(), 0);
}

void run_daemon(const Invocation& invocation, const Settings& settings) {
  os::keep_heap_small();
  umask(S_IWGRP | S_IRWXO);  // What it writes is for its user and its group.
  use_cache_folder();
  code::set_debuginfod_servers(settings.debuginfod);
  if (!settings.group.empty()) join_group(settings.group);
  Detachment detachment(settings.foreground);
  Daemon daemon(invocation, settings, detachment);
  detachment.ready();
  daemon.run();
}

std::vector<cli::Section> manual_sections() {
  return {
      {"DESCRIPTION",
       "pmcd samples cycles, cache misses and other events on every CPU, names the code that caused them, "
       "and keeps their history in a store that pmcctl reads. It uses the pmcsample kernel module if that "
       "is loaded, and perf_event_open otherwise. It returns once it is ready, and idle unless --start is "
       "given.\n\nIts systemd unit is pmcsample.service. Performance Co-Pilot has another daemon of this "
       "name, whose unit is pmcd.service and whose page is pmcd(1)."},
      {"CONFIGURATION",
       "The keys of /etc/pmcd.toml are the long options, without their dashes. An option on the command "
       "line replaces the file's. Relative paths start from the file's folder.\n\n"
       "  events = [\"cycles\", \"dcache-miss\"]\n  frequency = 99\n  keep = \"90d\""},
      {"SIGNALS",
       "SIGHUP reads the configuration and the token again. If anything is wrong, the old settings stay. "
       "SIGTERM and SIGINT write the report and end the daemon; the next one carries on sampling."},
      {"FILES", "  /etc/pmcd.toml\n  /var/lib/pmcd/reports/latest.txt\n  /dev/pmcsample"},
      {"SEE ALSO", "pmcctl(1), and the manual in /usr/share/doc/pmcsample"}};
}

void define_program(cli::Command& program) {
  struct Flags {
    Settings tried;  ///< Parsing tries the values here, so that a wrong one is blamed on its flag.
    std::string config;
    bool check = false;
  };
  const auto flags = std::make_shared<Flags>();
  add_daemon_flags(program, flags->tried);
  program.option("--config", "FILE", "Read options from this file; /dev/null for none (/etc/pmcd.toml)",
                 flags->config);
  program.flag("--check", flags->check, "Only check the file and the options");
  program.examples(
      "  pmcd --events cycles,dcache-miss      then: pmcctl start, pmcctl stop\n"
      "  pmcd --start -F 99 --keep 90d         always on, cheaply\n"
      "  pmcd --start --listen 9464            for a browser, Prometheus and pprof");
  program.manual(8, manual_sections());
  program.action([flags, program] {
    std::error_code ignored;
    const Invocation invocation{flags->config, std::filesystem::current_path(ignored), program.given()};
    const Settings settings = load_settings(invocation);
    if (flags->check) return EXIT_SUCCESS;
    run_daemon(invocation, settings);
    // An abandoned request may still be running, so the libraries' own objects must stay whole.
    std::quick_exit(EXIT_SUCCESS);
  });
}

}  // namespace
}  // namespace pmc::pmcd

int main(int argc, char** argv) {
  pmc::web::answer_if_query_process(argc, argv);
  return pmc::cli::run_program("pmcd",
                               "Samples hardware events on the whole machine, and keeps their history.", argc,
                               argv, pmc::pmcd::define_program);
}
