// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/snapshot.h"

#include <fmt/core.h>

#include "base/os/cgroups.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/text/fields.h"

namespace pmc::process {
namespace {

std::string read_proc(std::uint32_t pid, std::string_view entry) {
  return os::read_file(os::proc_path(pid, entry)).value_or("");
}

/// What follows `key` in the line that begins with it.
std::string_view line_after(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = text::take_until(text, '\n');
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return {};
}

std::string unescape_newlines(std::string_view path) {
  std::string plain(path);
  for (std::size_t at = plain.find("\\012"); at != std::string::npos; at = plain.find("\\012", at)) {
    plain.replace(at, 4, "\n");
  }
  return plain;
}

}  // namespace

std::vector<Mapping> parse_maps(std::string_view text) {
  std::vector<Mapping> mappings;
  while (!text.empty()) {
    std::string_view line = text::take_until(text, '\n');
    Mapping mapping;
    mapping.start = text::number_in(text::take_until(line, '-'), 16);
    const std::uint64_t end = text::number_in(text::take_until(line, ' '), 16);
    if (text::take_until(line, ' ').find('x') == std::string_view::npos || end <= mapping.start) continue;
    mapping.length = end - mapping.start;
    mapping.offset = text::number_in(text::take_until(line, ' '), 16);
    mapping.device_major = text::number_in(text::take_until(line, ':'), 16);
    mapping.device_minor = text::number_in(text::take_until(line, ' '), 16);
    mapping.inode = text::number_in(text::take_until(line, ' '));
    mapping.path = unescape_newlines(line.substr(std::min(line.size(), line.find_first_not_of(' '))));
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

Snapshot take_snapshot(std::uint32_t pid) {
  Snapshot snapshot{.pid = pid, .began = os::monotonic_now()};
  const os::ProcessStat stat = os::read_stat(pid).value_or(os::ProcessStat());
  snapshot.parent = stat.parent;
  for (const std::uint32_t tid : os::threads_of(pid)) {
    std::string name = read_proc(pid, fmt::format("task/{}/comm", tid));
    if (name.empty()) continue;
    name.pop_back();
    snapshot.threads.push_back({tid, std::move(name)});
  }
  // Once the first thread has ended, the process's memory shows only through the others.
  const bool leaderless = stat.zombie && !snapshot.threads.empty();
  const std::uint32_t live_thread = leaderless ? snapshot.threads.back().tid : pid;
  if (leaderless && live_thread == pid) snapshot.threads.clear();
  snapshot.mappings = parse_maps(read_proc(live_thread, "maps"));
  for (Mapping& mapping : snapshot.mappings) {
    mapping.time = snapshot.began;
    mapping.pid = pid;
    mapping.tid = live_thread;
  }
  snapshot.cgroup = os::read_cgroup_of(pid);
  snapshot.ended = os::monotonic_now();
  return snapshot;
}

std::optional<Credentials> credentials_of(std::uint32_t pid) {
  const std::string status = read_proc(pid, "status");
  const std::optional<os::ProcessStat> stat = os::read_stat(pid);
  if (status.empty() || !stat) return std::nullopt;
  const std::string_view pids = line_after(status, "NStgid:");
  const std::string_view uids = line_after(status, "Uid:");
  const auto last_number = [](std::string_view list) {
    return static_cast<std::uint32_t>(text::number_in(list.substr(list.rfind('\t') + 1)));
  };
  return Credentials{pids.empty() ? pid : last_number(pids), last_number(uids), stat->started};
}

}  // namespace pmc::process
