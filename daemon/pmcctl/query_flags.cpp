// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/query_flags.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text/quantity.h"
#include "events/names.h"
#include "present/text/layout.h"

namespace pmc::pmcctl {
namespace {

constexpr std::size_t kScreenful = 20;
constexpr std::size_t kNarrowestReport = 40;

/// The parts of "a,b", without blanks.
std::vector<std::string> comma_separated(std::string list) {
  std::erase(list, ' ');
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= list.size(); start += parts.back().size() + 1) {
    parts.push_back(list.substr(start, list.find(',', start) - start));
  }
  std::erase(parts, "");
  if (parts.empty()) throw UsageError("the list is empty", "name at least one");
  return parts;
}

std::string key_list() {
  std::string list;
  for (const query::Key& key : query::key_table()) list.append(list.empty() ? "" : ", ").append(key.name);
  return list;
}

}  // namespace

cli::Command::Setter non_empty(std::string& value) {
  return [&value](const std::string& given) {
    if (given.find_first_not_of(' ') == std::string::npos) throw UsageError("it is empty", "give a value");
    value = given;
  };
}

void QueryFlags::declare_selection(cli::Command& command) {
  command.option("-d,--dir", "DIR",
                 std::string("The store (") + cli::kDefaultDir + "); repeat it to add hosts up",
                 selection_.dirs);
  command.option("--since", "TIME", "Such as 03:10, 'yesterday 14:00', 15m or mark:deploy",
                 non_empty(selection_.since));
  command.option("--until", "TIME", "Likewise", non_empty(selection_.until));
  command.option("--run", "N|last", "Only that run, from one start to its stop; or several, as in 1-5",
                 non_empty(selection_.run));
  declare_filters(command);
  command.option("--debug-dir", "DIR", "Also look here for debug files that name stripped code; may repeat",
                 selection_.debug_dirs);
}

void QueryFlags::declare_filters(cli::Command& command) {
  query::Filter& filter = selection_.filter;
  command.option("-e,--event,--events", "LIST", "Only these events", [&filter](const std::string& list) {
    for (const std::string& name : comma_separated(list))
      filter.events.push_back(events::reported_name(name));
  });
  command.option("-p,--pid", "LIST", "Only these processes", [&filter](const std::string& list) {
    for (const std::string& number : comma_separated(list)) {
      const std::uint64_t pid = text::parse_count(number);
      if (pid > UINT32_MAX) throw UsageError(number + " is no process ID", "report --by pid lists them");
      filter.pids.push_back(static_cast<std::uint32_t>(pid));
    }
  });
  command.option("--process", "NAME", "Only this program; filters may repeat, and * matches anything",
                 filter.processes);
  command.option("--module", "NAME[@BUILD]", "Only this file, [kernel] or [kernel_module]", filter.modules);
  command.option("--function", "NAME", "Only this function", filter.functions);
  command.option("--cgroup", "PATH", "Only this cgroup and those below it", filter.cgroups);
  command.option("--container", "NAME", "Only this container or systemd unit", filter.containers);
  command.flag("--idle", filter.idle, "Count the samples of idle CPUs too, as [idle]");
}

void QueryFlags::declare_keys(cli::Command& command, const std::string& help) {
  command.option("--by", "KEYS", help, [this](const std::string& list) {
    for (std::string& key : comma_separated(list)) breakdown_.by.push_back(std::move(key));
    query::keys_named(breakdown_.by);
  });
  command.option("--bucket", "BYTES", "How much one row by address or data spans (16; for loads, 1)",
                 [this](const std::string& size) {
                   bucket_ = size.starts_with("0x") ? text::parse_count(size) : text::parse_size(size);
                   if (bucket_ == 0U)
                     throw UsageError("a bucket cannot be empty", "give 1 for single instructions");
                 });
}

void QueryFlags::declare_limit(cli::Command& command, const std::string& help) {
  command.option("-n,--limit", "N", help,
                 [this](const std::string& count) { limit_ = text::parse_count(count); });
}

void QueryFlags::declare_loads(cli::Command& command) {
  command.flag("--memory", breakdown_.loads, "Rank precisely sampled loads by their latency");
}

void QueryFlags::declare_stacks(cli::Command& command) {
  usual_key_ = "process";
  declare_keys(command,
               "Frames by function, module, address or line; other keys go above the stacks (process)");
  declare_limit(command, "Keep the heaviest N stacks, and sum the rest up (0: all)");
}

void QueryFlags::declare_breakdown(cli::Command& command, const std::string& usual_key) {
  usual_key_ = usual_key;
  declare_keys(command, "Rows by any of " + key_list() + " (" + usual_key + ")");
  command.option("--zoom", "MODULE", "List this module's functions; may repeat", zoom_);
  command.option("--step", "DURATION", "How much time one row by time spans (to suit the range)",
                 [this](const std::string& length) {
                   breakdown_.step = text::parse_duration(length);
                   if (breakdown_.step < kMillisecond || breakdown_.step > 3660 * kDay) {
                     throw UsageError("a step is from 1 ms to ten years", "try 1m");
                   }
                 });
  declare_limit(command, "Rows for each event; 0 for all (20 as text, else all)");
}

void QueryFlags::declare_tables(cli::Command& command, const std::vector<std::string>& formats) {
  format_ = "text";
  command.choice("--format", formats, "How to print it (text)", format_);
  command.option("--width", "COLUMNS", "Shorten names to fit; 0 never does (the terminal's, or 80)",
                 [this](const std::string& count) { width_ = text::parse_count(count); });
}

query::Selection QueryFlags::selection() const {
  query::Selection selection = selection_;
  if (selection.dirs.empty()) selection.dirs = {cli::kDefaultDir};
  selection.filter.modules.insert(selection.filter.modules.end(), zoom_.begin(), zoom_.end());
  return selection;
}

query::Breakdown QueryFlags::breakdown() const {
  query::Breakdown breakdown = breakdown_;
  std::vector<std::string>& by = breakdown.by;
  if (breakdown.step != 0 && std::ranges::find(by, "time") == by.end()) by.insert(by.begin(), "time");
  if (breakdown_.by.empty() && !zoom_.empty()) by.emplace_back("function");
  if (by.empty() && breakdown.loads) by = {"level", "address"};
  if (by.empty()) by = {usual_key_};
  const bool of_loads = query::population_for(query::traits_of(query::keys_named(by)), breakdown.loads) ==
                        query::Population::loads;
  breakdown.bucket = bucket_.value_or(of_loads ? 1 : breakdown.bucket);
  breakdown.limit = limit_.value_or(format_ == "text" ? kScreenful : 0);
  return breakdown;
}

std::size_t QueryFlags::width() const {
  if (width_) return *width_ == 0 ? SIZE_MAX : std::max(*width_, kNarrowestReport);
  winsize terminal{};
  const bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0;
  return known ? std::max<std::size_t>(terminal.ws_col, kNarrowestReport) : present::kUsualWidth;
}

}  // namespace pmc::pmcctl
