// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/settings.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/config/file.h"
#include "base/model/error.h"
#include "base/text/fields.h"
#include "base/text/limits.h"
#include "base/text/quantity.h"
#include "code/symbolizer.h"
#include "web/admission.h"

namespace pmc::pmcd {
namespace {

constexpr std::uint64_t kMostSeries = 100'000;

void add_sampling_options(cli::Command& program, Settings& settings) {
  collect::Options& options = settings.sampling;
  collect::add_sampling_flags(program, options);
  program.option("--max-overhead", "PERCENT",
                 "Sample less often when profiling takes more of the machine (1, unless a rate is given)",
                 [&options](const std::string& typed) {
                   const double percent = text::parse_percent(typed);
                   if (percent == 0 || percent > 100)
                     throw UsageError(typed + " is out of range", "choose more than 0, and at most 100");
                   options.max_overhead = percent / 100;
                 });
  collect::add_window_flags(program, options);
  program.flag("--share-counters", options.share_counters,
               "Never lock perf and guests out of the counters, unless --backend msr asks for it");
  program.option("--debuginfod", "URL",
                 "Ask this server for the debug files of stripped programs; may repeat", settings.debuginfod);
}

void add_store_flags(cli::Command& program, Settings& settings) {
  store::Limits& limits = settings.limits;
  program.option("--dir", "DIR", "The store's folder (/var/lib/pmcd)", settings.dir);
  program.option("--group", "NAME", "The group that may read it (for /var/lib/pmcd, pmcd if there is one)",
                 [&settings](const std::string& name) {
                   if (getgrnam(name.c_str()) == nullptr) {
                     throw UsageError("there is no group '" + name + "'", "make it with groupadd --system");
                   }
                   settings.group = name;
                 });
  program.option("--keep", "TIME", "How long history is kept (30d)", [&limits](const std::string& typed) {
    limits.keep = text::parse_retention(typed);
    if (limits.keep <= 0) throw UsageError("a store cannot keep nothing", "give a time such as 30d");
  });
  program.option("--max-size", "SIZE", "The most that the store may take (1GiB)",
                 [&limits](const std::string& typed) {
                   limits.max_size = text::parse_size_limit(typed);
                   if (limits.max_size >= store::kSmallestStore) return;
                   throw UsageError("a store needs more than " + typed,
                                    "give at least " + std::to_string(store::kSmallestStore >> 10U) + "KiB");
                 });
  program.option("--keep-windows", "TIME", "When windows roll up into minutes (2d)",
                 [&limits](const std::string& typed) { limits.keep_windows = text::parse_retention(typed); });
  program.option("--keep-minutes", "TIME", "When minutes roll up into hours (7d)",
                 [&limits](const std::string& typed) { limits.keep_minutes = text::parse_retention(typed); });
}

void add_publishing_flags(cli::Command& program, Publishing& publishing) {
  program.option("--listen", "ADDRESS",
                 "Serve the page, metrics and profiles at PORT on loopback, or HOST:PORT",
                 [&publishing](const std::string& typed) { publishing.listen = web::parse_address(typed); });
  program.option("--token-file", "FILE", "Serve those who send this file's bearer token, and nobody else",
                 publishing.token_file);
  web::add_site_flags(program, publishing.site);
  program.option("--metrics-file", "FILE", "Keep the metrics in this file, for node exporter",
                 publishing.metrics_file);
  program.option("--metrics-reader", "USER", "Who may read that file; may repeat (node exporter's user)",
                 publishing.metrics_reader_names);
  program.option("--scrape-interval", "TIME", "The longest time between two scrapes of the metrics (1m)",
                 [&publishing](const std::string& typed) {
                   publishing.scrape_interval = text::parse_duration(typed);
                   if (publishing.scrape_interval > 0 && publishing.scrape_interval <= kHour) return;
                   throw UsageError(typed + " is out of range",
                                    "give Prometheus's scrape_interval, up to 1h");
                 });
  program.option("--max-series", "N", "The most metric series by event, module and container (2000)",
                 [&publishing](const std::string& typed) {
                   publishing.most_series = collect::count_between(typed, 0, kMostSeries);
                 });
}

/// A user in a container has only a number here.
uid_t user_named(const std::string& name) {
  if (const auto user = web::find_user(name)) return *user;
  if (const auto number = text::as_number<uid_t>(name); number && *number != static_cast<uid_t>(-1))
    return *number;
  throw UsageError("there is no user '" + name + "'", "give the name or number that node exporter runs as");
}

std::string absolute_from(const std::string& folder, const std::string& path) {
  if (path.empty()) throw UsageError("the path is empty", "give one, or leave the option out");
  return path.starts_with('/') ? path : folder + "/" + path;
}

/// Sets flags by their keys, in settings of its own.
class Loader {
 public:
  Loader() {
    cli::Command all(all_);
    add_daemon_flags(all, settings);
    cli::Command sampling(sampling_);
    add_sampling_options(sampling, settings);
  }

  [[nodiscard]] const std::vector<cli::Flag>& flags() const { return all_.flags; }

  /// Relative paths start from `folder`.
  void apply(cli::Use use, const std::string& folder) {
    const auto flag = std::ranges::find(all_.flags, use.key, &cli::Flag::key);
    if (flag == all_.flags.end()) return;  // Such as --config.
    if (flag->takes_path()) use.value = absolute_from(folder, use.value);
    flag->set(use.value);
    if (use.key == "debuginfod") code::check_debuginfod_servers(use.value);
    if (use.key == "metrics-reader") settings.publishing.metrics_readers.users.insert(user_named(use.value));
    if (std::ranges::count(sampling_.flags, use.key, &cli::Flag::key) > 0)
      settings.sampling_uses.push_back(use);
  }

  Settings settings;

 private:
  cli::Description all_;
  cli::Description sampling_;
};

void apply_file(const std::string& path, const std::vector<cli::Use>& overrides, Loader& loader) {
  for (const config::Entry& entry : config::read(path, loader.flags())) {
    if (std::ranges::count(overrides, entry.use.key, &cli::Use::key) > 0) continue;
    try {
      loader.apply(entry.use, path.substr(0, path.rfind('/')));
      collect::check_options(loader.settings.sampling);
    } catch (const UsageError& error) {
      throw Error(config::place(path, entry.line) + entry.use.key + ": " + error.what());
    }
  }
}

}  // namespace

void add_daemon_flags(cli::Command& program, Settings& settings) {
  add_sampling_options(program, settings);
  add_store_flags(program, settings);
  add_publishing_flags(program, settings.publishing);
  program.flag("--start", settings.start, "Sample at once, rather than wait for pmcctl start");
  program.flag("--foreground", settings.foreground, "Stay in the foreground, and log to standard error");
}

Settings load_settings(const Invocation& invocation) {
  Loader loader;
  Settings& settings = loader.settings;
  if (!invocation.config.empty()) {
    settings.config = absolute_from(invocation.working_dir, invocation.config);
  } else if (struct stat link{}; lstat(kDefaultConfig, &link) == 0) {
    // A link that leads nowhere is an error: the default limits might delete what the file keeps.
    settings.config = kDefaultConfig;
  }
  if (!settings.config.empty()) apply_file(settings.config, invocation.flags, loader);
  for (const cli::Use& use : invocation.flags) loader.apply(use, invocation.working_dir);

  collect::check_options(settings.sampling);
  Publishing& publishing = settings.publishing;
  if (!publishing.token_file.empty()) publishing.token = web::read_token(publishing.token_file);
  if (settings.group.empty() && settings.dir == cli::kDefaultDir && geteuid() == 0 &&
      getgrnam("pmcd") != nullptr) {
    settings.group = "pmcd";
  }
  return settings;
}

}  // namespace pmc::pmcd
