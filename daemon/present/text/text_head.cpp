// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <utility>

#include "base/text/calendar.h"
#include "base/text/quantity.h"
#include "present/text/numbers.h"
#include "present/text/text_parts.h"
#include "query/statistics.h"

namespace pmc::present {
namespace {

constexpr std::size_t kMostListedRuns = 5;
/// If less than this part of the samples lacks a name or some callers, that is left for the foot.
constexpr double kLeastFlawInHead = 0.02;

void add_once(std::vector<std::string>& lines, const std::string& line) {
  if (!line.empty() && std::ranges::find(lines, line) == lines.end()) lines.push_back(line);
}

std::vector<std::string> of_runs(const query::Overview& overview,
                                 const std::function<std::string(const Run&)>& say) {
  std::vector<std::string> lines;
  for (const query::SelectedRun& run : overview.runs) add_once(lines, say(run.stored.run));
  return lines;
}

std::string machine_words(const Run& run) {
  return run.host + (run.cpu.empty() ? "" : ", " + run.cpu) +
         (run.kernel.empty() ? "" : ", Linux " + run.kernel);
}

std::string source_words(const Run& run) {
  return fmt::format("{}, backend {}{}{}", run.source, run.backend, run.reason.empty() ? "" : ": ",
                     run.reason);
}

std::string run_words(const query::SelectedRun& run, bool with_host) {
  const StoredRun& stored = run.stored;
  std::string end = run.interrupted ? "interrupted" : "not ended";
  if (stored.ended) end = text::format_duration(std::max<Nanos>(0, *stored.ended - stored.run.started));
  return fmt::format("{}: {}{}, {}, {}", stored.id, with_host ? stored.run.host + ", " : "",
                     text::format_local(stored.run.started, "%F %T"), end, stored.run.scope);
}

std::string scope_item(const query::Overview& overview, std::size_t width) {
  const std::vector<query::SelectedRun>& runs = overview.runs;
  if (runs.size() > 1)
    return head_item("Runs", fmt::format("{}, added up; --run N or --run last chooses one", runs.size()),
                     width);
  return runs.empty() ? "" : head_item("Scope", runs.front().stored.run.scope, width);
}

std::vector<std::string> last_runs(const query::Overview& overview) {
  std::vector<std::string> lines;
  if (overview.runs.size() < 2) return lines;
  for (const query::SelectedRun& run :
       std::span(overview.runs).last(std::min(overview.runs.size(), kMostListedRuns)))
    lines.push_back(run_words(run, overview.several_hosts()));
  return lines;
}

std::vector<std::string> all_notes(const query::Overview& overview) {
  std::vector<std::string> notes;
  for (const query::SelectedRun& run : overview.runs) {
    for (const std::string& note : run.stored.run.notes) add_once(notes, note);
  }
  notes.insert(notes.end(), overview.notes.begin(), overview.notes.end());
  return notes;
}

std::string period_words(const query::EventOverview& event) {
  std::vector<std::string> ways;
  for (const EventKind& kind : event.kinds) {
    add_once(ways, kind.period != 0 ? "a period of " + with_commas(kind.period)
                                    : fmt::format("{} Hz", with_commas(kind.frequency)));
  }
  std::string words = fmt::to_string(fmt::join(ways, " or "));
  const Amount& all = event.unfiltered;
  if (all.samples == 0) return words;
  const auto samples = static_cast<double>(all.samples);
  const double mean = static_cast<double>(all.total - event.unfiltered_unsampled) / samples;
  // The cap and the throttle lengthen a period. The module's jitter moves its mean by less than this.
  const double as_asked = static_cast<double>(event.kinds.front().period) * (1.05 + 1 / std::sqrt(samples));
  if (ways.size() == 1 && mean < as_asked) return words;
  return fmt::format("{} (mean period {})", words, format_amount(mean, event.unit));
}

std::string loss_words(const query::EventOverview& event) {
  const std::uint64_t lost = event.all_lost();
  const double part = static_cast<double>(lost) / static_cast<double>(event.samples_taken());
  std::string words = fmt::format("{} lost ({})", with_commas(lost), format_percent(part));
  const char* mark = ":";
  for (std::size_t reason = 0; reason < kLossKinds.size(); ++reason) {
    if (event.lost[reason] == 0) continue;
    words += fmt::format("{} {} {}", std::exchange(mark, ","), with_commas(event.lost[reason]),
                         kLossKinds[reason].words);
  }
  return words;
}

std::string stack_words(const query::EventOverview& event) {
  const std::uint64_t cut = event.truncated.samples;
  // One stack that is cut must not round to none.
  std::string words =
      fmt::format("{} of {} whole", format_percent(cut == 0 ? 1 : std::min(event.whole_share(), 0.999)),
                  counted(event.with_stack.samples, "stack"));
  if (cut > 0) words += fmt::format(", {} [truncated]", with_commas(cut));
  const std::uint64_t without = event.amount.samples - event.with_stack.samples;
  return without == 0 ? words : fmt::format("{}; {} without one", words, counted(without, "sample"));
}

std::string unsampled_line(const query::EventOverview& event, std::size_t width) {
  if (event.unsampled.total == 0) return "";
  return paragraph("  ",
                   format_share(event.unsampled, event.amount) +
                       " is [unsampled]: counted in tasks too short to be sampled, or in setuid programs; "
                       "sample as root to see them",
                   width);
}

std::string nameless_lines(const query::EventOverview& event, std::size_t width) {
  if (event.nameless.samples == 0) return "";
  std::string out = paragraph("  ", format_share(event.nameless, event.amount) + " has no name:", width);
  const auto add = [&](const Amount& part, const std::string& place, const std::string& reason) {
    if (part.samples == 0) return;
    out += paragraph(
        "    ", format_share(part, event.amount) + " in " + place + (reason.empty() ? "" : ": " + reason),
        width);
  };
  add(event.unknown_process, "an [unknown] process", query::kUnknownProcessReason);
  Amount code;
  const query::Unnamed* largest = nullptr;
  for (const query::Unnamed& part : event.unnamed) {
    if (part.known) {
      code += part.amount;
      if (largest == nullptr) largest = &part;
    } else {
      add(part.amount, "an [unknown] module", part.reason);
    }
  }
  if (largest != nullptr) {
    const bool alone = largest->amount.samples == code.samples;
    add(code, (alone ? "unnamed code of " : "unnamed code, most of all of ") + largest->module,
        largest->reason);
  }
  return out;
}

/// What the samples lack: what is serious, or else the rest.
std::string flaw_lines(const query::EventOverview& event, bool serious, std::size_t width) {
  const auto belongs = [&](std::uint64_t flawed) {
    return (static_cast<double>(flawed) > kLeastFlawInHead * static_cast<double>(event.amount.samples)) ==
           serious;
  };
  const std::uint64_t lacking_callers =
      event.truncated.samples + event.amount.samples - event.with_stack.samples;
  return (belongs(event.nameless.samples) ? nameless_lines(event, width) : "") +
         (event.with_stack.samples > 0 && belongs(lacking_callers)
              ? paragraph("  ", stack_words(event), width)
              : "");
}

std::string operation_words(const query::EventOverview& event, query::Population population) {
  const bool branches = population == query::Population::branches;
  std::string words = counted(event.amount.samples, branches ? "branch record" : "load");
  if (const auto share = event.outcomes.miss_share()) {
    words += fmt::format(", {} of them {}", format_percent(*share), branches ? "mispredicted" : "missing L1");
  }
  if (const auto mean = event.outcomes.mean_latency()) {
    words += fmt::format("; {} timed, at {:.1f} cycles on average", with_commas(event.outcomes.timed), *mean);
  }
  return words;
}

}  // namespace

std::string head_item(const std::string& label, const std::string& words, std::size_t width) {
  return words.empty() ? "" : paragraph(fmt::format("{:<9}", label), words, width);
}

std::string head_items(const std::string& label, const std::vector<std::string>& items, std::size_t width) {
  std::string out;
  for (const std::string& item : items) out += head_item(out.empty() ? label : "", item, width);
  return out;
}

std::string describe_range(const query::Overview& overview) {
  if (overview.windows == 0) return "nothing sampled";
  const bool one_day = text::format_local(overview.from, "%F%z") == text::format_local(overview.to, "%F%z");
  const bool one_zone = text::zone_offset(overview.from) == text::zone_offset(overview.to);
  return fmt::format("{} to {}, {} sampled",
                     text::format_local(overview.from, one_zone ? "%F %T" : "%F %T %Z"),
                     text::format_local(overview.to, one_day ? "%T %Z" : "%F %T %Z"),
                     text::format_duration(std::llround(overview.sampled_seconds * kSecond)));
}

std::string report_head(const query::Overview& overview, std::size_t width) {
  std::string range = describe_range(overview);
  if (!overview.gaps.empty()) range += ", " + counted(overview.gaps.size(), "gap");
  return head_item("Range", range, width) + scope_item(overview, width) +
         head_item("Filter", overview.filter, width) +
         head_items("Missing", overview.describe_missing(), width) +
         head_items("Note", all_notes(overview), width) + head_items("Warning", overview.warnings, width);
}

std::string event_head(const query::EventOverview& event, query::Population population, std::size_t width) {
  std::string sum = counted(event.amount.samples, "sample") + ", " +
                    format_amount(query::per_second(event.amount, event.active_seconds), event.unit) +
                    " a second";
  if (population != query::Population::samples) {
    sum = operation_words(event, population);
  } else if (event.amount.total != event.unfiltered.total && event.unfiltered.total > 0) {
    sum += "; the filter keeps " + format_share(event.amount, event.unfiltered);
  }
  std::string out = paragraph("", event.name + ": " + sum, width);
  if (event.all_lost() > 0) out += paragraph("  ", loss_words(event), width);
  if (event.throttled > 0) {
    out += paragraph("  ",
                     fmt::format("throttled for {} of CPU time, for which its figures are less sure "
                                 "(lower --frequency)",
                                 text::format_duration(event.throttled)),
                     width);
  }
  return population != query::Population::samples
             ? out
             : out + unsampled_line(event, width) + flaw_lines(event, true, width);
}

std::string sampling_facts(const query::Overview& overview, std::size_t width) {
  return head_items("Runs", last_runs(overview), width) +
         head_items("Machine", of_runs(overview, machine_words), width) +
         head_items("Source", of_runs(overview, source_words), width);
}

std::string event_facts(const query::EventOverview& event, query::Population population, std::size_t width) {
  std::vector<std::string> meanings;
  for (const EventKind& kind : event.kinds) add_once(meanings, kind.meaning);
  std::string out = paragraph(
      "", fmt::format("{}{}{}", event.name, meanings.empty() ? "" : ": ", fmt::join(meanings, "; or ")),
      width);
  out += paragraph("  ",
                   fmt::format("{} at {}{}", counted(event.unfiltered.samples, "sample"), period_words(event),
                               event.all_lost() == 0 ? "; none lost" : ""),
                   width);
  if (event.idle.samples > 0) {
    out += paragraph(
        "  ", fmt::format("{} more found a CPU idle; --idle counts them", with_commas(event.idle.samples)),
        width);
  }
  if (event.idle_threads.samples > 0) {
    out += paragraph(
        "  ", fmt::format("{} more are of idle threads", with_commas(event.idle_threads.samples)), width);
  }
  if (population != query::Population::samples) return out;
  const std::string sum =
      fmt::format("{} in {} ms counted", format_amount(static_cast<double>(event.amount.total), event.unit),
                  with_commas(std::llround(event.active_seconds * 1000)));
  return out + paragraph("  ", sum, width) + flaw_lines(event, false, width);
}

std::string sampling_section(const query::Overview& overview, std::size_t width) {
  std::string out = sampling_facts(overview, width);
  for (const query::EventOverview& event : overview.events)
    out += event_facts(event, overview.population, width);
  return out.empty() ? "" : "\nHow it was sampled\n" + out;
}

std::vector<Table::Column> key_columns(const query::Keys& keys) {
  std::vector<Table::Column> columns;
  for (const query::Key* key : keys) {
    std::string title(key->name);
    Table::Kind kind = (key->fields & query::kCodeField) != 0 ? Table::Kind::function : Table::Kind::name;
    if (title == "file") kind = Table::Kind::name;
    if (title == "time" || title == "build" || title == "line" || title == "level" || title == "wait" ||
        title == "data")
      kind = Table::Kind::word;
    const bool initials = title == "pid" || title == "tid" || title == "cpu";
    if (initials || title == "run") kind = Table::Kind::figure;
    for (std::size_t place = 0; place < (initials ? title.size() : 1); ++place) {
      title[place] = static_cast<char>(std::toupper(title[place]));
    }
    columns.push_back({title, kind});
  }
  return columns;
}

}  // namespace pmc::present
