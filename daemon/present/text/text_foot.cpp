// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text/calendar.h"
#include "base/text/quantity.h"
#include "present/text/numbers.h"
#include "present/text/text_parts.h"

namespace pmc::present {
namespace {

constexpr std::size_t kMostUnnamedModules = 5;

std::string list_title(const char* title, bool cut, std::size_t shown) {
  return cut ? fmt::format("\n{} (the last {}; --limit 0 lists all)\n", title, shown)
             : fmt::format("\n{}\n", title);
}

std::vector<std::string> cpu_cells(const std::string& name, const CpuTime& time) {
  std::vector<std::string> cells{name};
  const auto all = static_cast<double>(time.kernel + time.user + time.idle);
  for (const Nanos part : {time.kernel, time.user, time.idle}) {
    cells.push_back(fmt::format("{:.2f}", static_cast<double>(part) / kSecond));
    cells.push_back(format_percent(all > 0 ? static_cast<double>(part) / all : 0));
  }
  return cells;
}

std::string cpu_section(const query::Overview& overview, std::size_t width) {
  if (overview.cpu_times.empty()) return "";
  const bool hosts = overview.several_hosts();
  Table table({{"CPU", hosts ? Table::Kind::name : Table::Kind::figure},
               {"Kernel"},
               {""},
               {"User"},
               {""},
               {"Idle"},
               {""}});
  CpuTime sum;
  for (const auto& [host, time] : overview.cpu_times) {
    table.add_row(cpu_cells((hosts ? host + " " : "") + std::to_string(time.cpu), time));
    sum = {0, sum.user + time.user, sum.kernel + time.kernel, sum.idle + time.idle};
  }
  table.add_row(cpu_cells("total", sum));
  return "\nCPU time in seconds, of everything that ran\n" + table.render(width);
}

std::string unnamed_section(const query::Overview& overview, std::size_t width) {
  // Events differ little in this, so the first that has any stands for all.
  const auto event = std::ranges::find_if(overview.events, [](const query::EventOverview& each) {
    return !each.unnamed.empty() && each.amount.total > 0;
  });
  if (event == overview.events.end()) return overview.events.empty() ? "" : "\nUnnamed code: none\n";
  const auto share = [&](std::uint64_t total) {
    return format_percent(static_cast<double>(total) / static_cast<double>(event->amount.total));
  };
  std::uint64_t all = 0;
  std::string lines;
  std::string last_reason;
  for (std::size_t index = 0; index < event->unnamed.size(); ++index) {
    const auto& [module, reason, amount, known] = event->unnamed[index];
    all += amount.total;
    if (index >= kMostUnnamedModules) continue;
    const std::string why = reason == last_reason ? "likewise" : reason;
    lines += paragraph(fmt::format("  {:>6}  ", share(amount.total)),
                       module + (reason.empty() ? "" : ": " + why), width);
    last_reason = reason;
  }
  if (event->unnamed.size() > kMostUnnamedModules) {
    lines += fmt::format("  and {} more\n", event->unnamed.size() - kMostUnnamedModules);
  }
  return "\n" + paragraph("", fmt::format("Unnamed code: {} of {}", share(all), event->name), width) + lines;
}

std::string dropped_records_section(const query::Overview& overview, std::size_t width) {
  if (overview.counters.process_records_dropped == 0) return "";
  return "\n" +
         paragraph("",
                   fmt::format("{} records of mappings, thread names, forks and exits came too fast and "
                               "were dropped. Sampled processes were read from /proc instead.",
                               with_commas(overview.counters.process_records_dropped)),
                   width);
}

std::string gap_section(const query::Overview& overview, const OutputStyle& style) {
  if (overview.gaps.empty()) return "";
  Table table({{"From", Table::Kind::word}, {"Length"}, {"Reason", Table::Kind::name}});
  const auto shown = std::span(overview.gaps).last(style.shown(overview.gaps.size()));
  for (const auto& [host, gap] : shown) {
    table.add_row({text::format_local(gap.from, "%F %T"), text::format_duration(std::abs(gap.duration)),
                   (overview.several_hosts() ? host + ": " : "") + gap.reason});
  }
  return list_title("Gaps", shown.size() < overview.gaps.size(), shown.size()) + table.render(style.width);
}

std::string marker_section(const query::Overview& overview, const OutputStyle& style) {
  if (overview.markers.empty() && overview.counters.markers_dropped == 0) return "";
  Table table({{"Time", Table::Kind::word},
               {"UID"},
               {"PID"},
               {"Name", Table::Kind::name},
               {"Value", Table::Kind::name}});
  const auto shown = std::span(overview.markers).last(style.shown(overview.markers.size()));
  for (const Marker& marker : shown) {
    const std::string time = text::format_local(marker.time, "%F %T") +
                             fmt::format(".{:03}", std::abs(marker.time % kSecond) / kMillisecond);
    table.add_row({time, std::to_string(marker.uid), std::to_string(marker.pid), marker.name,
                   marker.value == query::Label() ? "" : query::label_text(marker.value)});
  }
  std::string out =
      list_title("Markers", overview.more_markers || shown.size() < overview.markers.size(), shown.size());
  if (!shown.empty()) out += table.render(style.width);
  if (overview.counters.markers_dropped > 0) {
    out += fmt::format("  {} dropped, over the limits of size or rate\n",
                       with_commas(overview.counters.markers_dropped));
  }
  return out;
}

}  // namespace

std::string report_foot(const query::Overview& overview, const OutputStyle& style) {
  return sampling_section(overview, style.width) + cpu_section(overview, style.width) +
         unnamed_section(overview, style.width) + dropped_records_section(overview, style.width) +
         gap_section(overview, style) + marker_section(overview, style);
}

}  // namespace pmc::present
