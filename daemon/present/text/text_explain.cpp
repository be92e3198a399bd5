// SPDX-License-Identifier: GPL-2.0-or-later
// An explanation for people: a table of verdicts, and then a paragraph for each row.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/escape.h"
#include "base/text/shorten.h"
#include "present/explain_words.h"
#include "present/format.h"
#include "present/text/numbers.h"
#include "present/text/text_parts.h"

namespace pmc::present {
namespace {

/// From here on, more than a tenth of a row's samples may be its neighbours'.
constexpr double kSkidWorthTelling = 0.1;

double longer_side(const Estimate& figure) {
  return std::max(figure.high - figure.value, figure.value - figure.low);
}

/// "62% +/-3"; or "10 to 90%", where the middle would say little.
std::string percent_with_margin(const Estimate& share) {
  constexpr double kWidest = 0.15;
  if (longer_side(share) > kWidest)
    return fmt::format("{:.0f} to {:.0f}%", std::floor(100 * share.low), std::ceil(100 * share.high));
  return fmt::format("{:.0f}% +/-{:.0f}", 100 * share.value, std::ceil(100 * longer_side(share)));
}

std::string percent_with_margin(const query::Share& share) {
  return percent_with_margin(Estimate{share.value, share.low, share.high});
}

/// Paragraphs break at spaces, which must not part a figure from its margin.
std::string items_of(const std::string& label, const std::vector<std::string>& items, std::size_t width) {
  constexpr std::size_t kIndent = 12;
  std::string out;
  std::string line;
  const auto end_line = [&] {
    out += paragraph(fmt::format("  {:<{}}", out.empty() ? label : "", kIndent - 2), line, width);
  };
  for (std::size_t index = 0; index < items.size(); ++index) {
    const std::string item = text::printable(items[index]) + (index + 1 < items.size() ? "," : "");
    if (!line.empty() && kIndent + width_of(line) + 1 + width_of(item) > width) {
      end_line();
      line.clear();
    }
    line += (line.empty() ? "" : " ") + item;
  }
  if (!line.empty()) end_line();
  return out;
}

std::vector<std::string> slot_items(const SlotSplit& split) {
  std::vector<std::string> items;
  const auto add = [&](const char* name, SlotPart part) {
    if (const std::optional<Estimate>& share = split[part])
      items.push_back(fmt::format("{} {}", name, percent_with_margin(*share)));
  };
  add("work", SlotPart::retiring);
  add("memory", SlotPart::memory);
  add("core", SlotPart::core);
  if (!split[SlotPart::memory]) add("memory or core", SlotPart::backend);
  add("branches", SlotPart::bad_speculation);
  add("front end", SlotPart::frontend);
  if (split.bounds_of(SlotPart::smt).value > 0) add("sibling thread", SlotPart::smt);
  return items;
}

/// The halves of the verdict's share. Memory and the core are halves themselves.
std::vector<std::string> half_items(const query::Verdict& verdict) {
  std::vector<std::string> items;
  if (verdict.bound == query::Bound::unknown || !verdict.split) return items;
  const auto whole = static_cast<std::size_t>(query::part_of(verdict.bound));
  for (std::size_t half = 0; half < 2 && whole < kLevel1Parts; ++half) {
    const std::size_t part = kLevel1Parts + 2 * whole + half;
    if (const std::optional<Estimate>& share = verdict.split->parts.at(part))
      items.push_back(fmt::format("{} {}", kSlotPartNames.at(part).label, percent_with_margin(*share)));
  }
  return items;
}

std::string figure_with_margin(const MetricValue& metric, int decimals) {
  const double unit = std::pow(10, -decimals);
  return fmt::format("{0:.{2}f} +/-{1:.{2}f}", metric.value,
                     unit * std::ceil(longer_side({metric.value, metric.low, metric.high}) / unit), decimals);
}

std::string evidence_lines(const query::ExplainedRow& row, std::size_t width) {
  std::string out;
  std::vector<std::string> misses;
  for (const MetricValue& metric : row.evidence) {
    if (metric.name == "cpi") {
      out += items_of("CPI", {figure_with_margin(metric, 2) + " cycles for each instruction"}, width);
    } else {
      misses.push_back(metric.label.substr(0, metric.label.find(" misses")) + " " +
                       figure_with_margin(metric, 1));
    }
  }
  if (!misses.empty()) misses.back() += " in 1000 instructions";
  return out + items_of("Misses", misses, width);
}

std::string place_lines(const query::ExplainedRow& row, std::size_t width) {
  constexpr std::size_t kLongestPlace = 50;
  const auto brief = [](const std::string& place) {
    return text::shorten(text::printable(place), kLongestPlace);
  };
  std::vector<std::string> lines;
  for (const query::HotLine& line : row.lines)
    lines.push_back(brief(line.place) + " " + percent_with_margin(line.share));
  std::string out = items_of("Lines", lines, width);
  for (const query::SlowLoad& load : row.loads) {
    const std::string how_long = load.mean_latency
                                     ? fmt::format("of the wait; {} took {:.0f} cycles on average",
                                                   counted(load.loads, "load"), *load.mean_latency)
                                     : "of the loads";
    out += items_of(&load == &row.loads.front() ? "Loads" : "",
                    {fmt::format("{} from {}: {} {}", brief(load.place), load.level,
                                 percent_with_margin(load.share), how_long)},
                    width);
  }
  return out;
}

std::string gain_words(const query::ExplainedRow& row) {
  if (!row.gain) return "";
  return fmt::format(
      "at most {} +/-{:.1f} of all cycles, {}", format_percent(row.gain->value), 100 * longer_side(*row.gain),
      row.verdict.bound == query::Bound::work ? "which is all that it takes" : "if that stall went away");
}

std::string row_name(const query::Explanation& explanation, const query::ExplainedRow& row) {
  constexpr std::size_t kLongestName = 120;
  std::vector<std::string> names;
  for (const query::Label& label : row.labels)
    names.push_back(text::shorten(text::printable(query::label_text(label)), kLongestName));
  const std::string last = names.back();
  names.pop_back();
  return explanation.keys.size() == 1 ? last : fmt::format("{} ({})", last, fmt::join(names, ", "));
}

std::string row_paragraph(const query::Explanation& explanation, const query::ExplainedRow& row,
                          std::size_t width) {
  const query::Verdict& verdict = row.verdict;
  const auto sentence = [&](const char* label, const std::string& words) {
    return words.empty() ? "" : items_of(label, {words}, width);
  };
  std::string out = paragraph("", row_name(explanation, row) + ": " + verdict_words(verdict.bound), width) +
                    sentence("Why", doubt_words(verdict, explanation.overview));
  if (verdict.split)
    out += items_of(explanation.families.empty() ? "Cycles" : "Slots", slot_items(*verdict.split), width);
  out +=
      items_of("Of that", half_items(verdict), width) + evidence_lines(row, width) + place_lines(row, width);
  if (verdict.strayed > kSkidWorthTelling && verdict.bound != query::Bound::unknown) {
    out += sentence(
        "Skid", "Its calls are short, so its samples mix with its neighbours'. The margins allow for that.");
  }
  if (row.covered < query::kLeastCovered) {
    out += sentence("Covered", fmt::format("Top-down events were counted during only {} of its cycles.",
                                           format_percent(row.covered, 0)));
  }
  return out + sentence("Gain", gain_words(row)) + sentence("Try", advice_for(verdict));
}

std::string verdict_table(const query::Explanation& explanation, std::size_t width) {
  std::vector<Table::Column> columns{{"Share"}, {"+/-"}, {"Verdict", Table::Kind::word}};
  std::ranges::move(key_columns(explanation.keys), std::back_inserter(columns));
  Table table(columns);
  for (const query::ExplainedRow& row : explanation.rows) {
    std::vector<std::string> cells{
        format_percent(row.share.value),
        fmt::format("{:.1f}", 100 * longer_side({row.share.value, row.share.low, row.share.high})),
        query::name_of(row.verdict.bound)};
    std::ranges::transform(row.labels, std::back_inserter(cells), query::label_text);
    table.add_row(cells);
  }
  std::string out = table.render(width);
  if (explanation.rows_left_out > 0)
    out += fmt::format("  and {}; --limit 0 lists all\n", counted(explanation.rows_left_out, "more row"));
  return out;
}

/// Rows without a split all get the same sentence, so only the first of them is given it.
std::string row_paragraphs(const query::Explanation& explanation, std::size_t width) {
  std::string out;
  std::size_t thin = 0;
  for (const query::ExplainedRow& row : explanation.rows) {
    if (row.verdict.split || thin++ == 0) out += "\n" + row_paragraph(explanation, row, width);
  }
  if (thin < 2) return out;
  return out + "\n" +
         paragraph("", fmt::format("The samples are too few for {} too.", counted(thin - 1, "smaller row")),
                   width);
}

}  // namespace

std::string text_explanation(const query::Explanation& explanation, const OutputStyle& style) {
  const std::size_t width = style.width;
  const bool plain = explanation.families.empty();
  const query::EventOverview& cycles =
      *std::ranges::find(explanation.overview.events, explanation.cycles, &query::EventOverview::name);
  std::string out =
      report_head(explanation.overview, width) +
      head_item(
          "Method",
          plain ? "plain events" : fmt::format("top-down, for {}", fmt::join(explanation.families, " and ")),
          width) +
      "\n" + event_head(cycles, query::Population::samples, width);
  if (explanation.whole) out += items_of(plain ? "Cycles" : "Slots", slot_items(*explanation.whole), width);
  if (explanation.rows.empty()) return out;
  return out + "\n" + verdict_table(explanation, width) + row_paragraphs(explanation, width) + "\n" +
         paragraph(
             "",
             "A verdict is the largest stall if that takes over a fifth of the slots, and otherwise work. "
             "+/- is the margin at 95% confidence; for a share, in points. Samples skid, so the cause of a "
             "hot "
             "line may lie just before it; the lines of loads are exact.",
             width);
}

}  // namespace pmc::present
