// SPDX-License-Identifier: GPL-2.0-or-later
// The daemon's options, from its configuration file and its command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cli/command.h"
#include "collect/sampler/options.h"
#include "store/local/writer.h"
#include "web/address.h"
#include "web/permissions.h"
#include "web/series_table.h"
#include "web/site/site.h"

namespace pmc::pmcd {

inline constexpr const char* kDefaultConfig = "/etc/pmcd.toml";

struct Publishing {
  std::optional<web::Address> listen;
  std::string token_file;
  std::string token;  ///< What that file held.
  std::string metrics_file;
  std::vector<std::string> metrics_reader_names;
  web::Readers metrics_readers;  ///< If it is empty, they are guessed.
  Nanos scrape_interval = web::kUsualScrapeInterval;
  std::size_t most_series = web::kUsualSeries;
  web::SiteSettings site;  ///< Without the store's folder.
};

struct Settings {
  std::string config;  ///< The file that was read, if any.
  std::string dir = cli::kDefaultDir;
  std::string group;
  collect::Options sampling{.stacks = {.mode = source::StackSettings::Mode::unwind}, .meters_overhead = true};
  std::vector<cli::Use> sampling_uses;  ///< Where these are equal, so are `sampling` and `debuginfod`.
  std::vector<std::string> debuginfod;  ///< The servers' URLs.
  store::Limits limits;
  Publishing publishing;
  bool start = false;
  bool foreground = false;
};

/// Every flag that the configuration file takes too.
void add_daemon_flags(cli::Command& program, Settings& settings);

/// All that is needed to make the settings again, after the file has changed.
struct Invocation {
  std::string config;  ///< Empty for the usual one, which need not exist.
  std::string working_dir;
  std::vector<cli::Use> flags;
};

/// Paths come out absolute. Throws Error.
Settings load_settings(const Invocation& invocation);

}  // namespace pmc::pmcd
