// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotate/text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/escape.h"
#include "base/text/shorten.h"
#include "present/text/numbers.h"
#include "present/text/text_parts.h"
#include "query/statistics.h"

namespace pmc::present {
namespace {

constexpr std::size_t kAlwaysWhole = 120;  ///< Instructions.
constexpr std::size_t kContext = 6;
constexpr std::size_t kHottestLines = 5;
constexpr std::size_t kMostOthers = 8;
constexpr std::size_t kLeastRoom = 24;

/// A column for each event, and then text.
class Columns {
 public:
  Columns(const Listing& listing, const OutputStyle& style) : events_(listing.events), style_(style) {
    for (const query::EventColumn& event : events_) {
      if (style.hits) cell_ = std::max(cell_, std::to_string(event.amount.samples).size() + 1);
    }
  }

  /// Names are wider than figures, so each starts a line of its own above its column.
  [[nodiscard]] std::vector<std::string> titles() const {
    std::vector<std::string> lines;
    std::string rules;
    for (const query::EventColumn& event : events_) {
      lines.push_back(rules + "  " + text::printable(event.name));
      rules += fmt::format("{:<{}}", "  |", cell_);
    }
    return lines;
  }

  [[nodiscard]] std::string figures(const std::vector<Amount>& amounts) const {
    std::string cells;
    for (std::size_t event = 0; event < events_.size(); ++event) {
      cells +=
          fmt::format("{:>{}}", event < amounts.size() ? figure(amounts[event], events_[event]) : "", cell_);
    }
    return cells + "  ";
  }

  /// What is left of the width after the figures and `used` more columns.
  [[nodiscard]] std::size_t room(std::size_t used) const {
    used += events_.size() * cell_ + 2;
    return style_.width > used + kLeastRoom ? style_.width - used : kLeastRoom;
  }

 private:
  [[nodiscard]] std::string figure(const Amount& amount, const query::EventColumn& event) const {
    if (amount.samples == 0) return "";
    if (style_.hits) return std::to_string(amount.samples);
    const std::string percent = format_share(amount, event.amount);
    return percent.substr(0, percent.size() - 1);
  }

  const std::vector<query::EventColumn>& events_;
  OutputStyle style_;
  std::size_t cell_ = 6;
};

std::string source_text(std::string source, std::size_t room) {
  std::ranges::replace(source, '\t', ' ');
  source = text::printable(source.erase(0, source.find_first_not_of(' ')));
  if (source.size() <= room) return source;
  std::size_t end = room - 2;
  while (continues_character(source[end])) --end;
  return source.substr(0, end) + "..";
}

std::string line_text(const Instruction& instruction, const Columns& columns) {
  const std::string where = text::printable(instruction.location.line.brief());
  if (!instruction.source) return where;
  return where + "  " + source_text(*instruction.source, columns.room(where.size() + 2));
}

/// A line of a listing that has only lines. Python's mean nothing without their indentation.
std::string script_text(const Listing& listing, const Instruction& line, const Columns& columns) {
  if (!line.source) return line_text(line, columns);
  const auto indent_of = [](const Instruction& each) {
    const std::string& source = each.source.value_or("");
    return std::min(source.size(), source.find_first_not_of(" \t"));
  };
  const std::size_t digits = std::to_string(listing.instructions.back().offset).size();
  const std::size_t indent =
      indent_of(line) - std::min(indent_of(line), indent_of(listing.instructions.front()));
  const std::string start = fmt::format("{:>{}}  {:{}}", line.offset, digits, "", indent);
  return start + source_text(*line.source, columns.room(start.size()));
}

/// The source of an instruction, as far as it differs from that of the one before.
void add_source(std::vector<std::string>& rows, const Instruction& instruction,
                const lines::SourceLocation& before, const Columns& columns) {
  const lines::SourceLocation& source = instruction.location;
  if (source == before) return;
  const std::string blank = columns.figures({});
  auto call = std::ranges::mismatch(source.inlined, before.inlined).in1;
  if (call == source.inlined.end() && !source.inlined.empty() && source.inlined != before.inlined) --call;
  for (; call != source.inlined.end(); ++call) {
    const std::string where = text::printable(call->called_at.brief()) + "  inlines ";
    rows.push_back(blank + where +
                   text::shorten(text::printable(call->function), columns.room(where.size())));
  }
  rows.push_back(blank + (source.line.known() ? line_text(instruction, columns) : "(no line)"));
}

std::string instruction_text(const Listing& listing, const Instruction& instruction, const Columns& columns) {
  if (instruction.text.empty()) return fmt::format("+0x{:x}", instruction.offset - listing.function.start);
  const std::size_t digits = fmt::format("{:x}", listing.instructions.back().address).size();
  const std::string text = fmt::format("  {} {:>{}x}  {}", instruction.jumped_to ? '>' : ' ',
                                       instruction.address, digits, instruction.text);
  if (instruction.target_name.empty()) return text;
  return fmt::format("{} <{}>", text,
                     text::shorten(text::printable(instruction.target_name), columns.room(text.size() + 3)));
}

std::vector<bool> shown_instructions(const Listing& listing, bool whole) {
  const std::size_t count = listing.instructions.size();
  std::vector<bool> shown(count, whole || count <= kAlwaysWhole);
  for (std::size_t index = 0; index < count; ++index) {
    if (!has_samples(listing.instructions[index].amounts)) continue;
    for (std::size_t near = index - std::min(index, kContext); near <= index + kContext && near < count;
         ++near) {
      shown[near] = true;
    }
  }
  return shown;
}

std::string joined_lines(const std::vector<std::string>& lines) {
  std::string out;
  for (const std::string& line : lines) out += line + '\n';
  return out;
}

std::string annotation_head(const query::FoundFunction& found, const Listing& listing, std::size_t width) {
  const std::string build =
      listing.module.kind != ModuleKind::interpreted ? query::build_label(listing.module) : "";
  std::vector<std::string> others;
  for (const query::OtherFunction& other : found.others) {
    if (others.size() == kMostOthers) {
      others.push_back(fmt::format("and {} more", found.others.size() - kMostOthers));
      break;
    }
    others.push_back(fmt::format("{} in {} has {}; choose it with {}", other.function, other.module,
                                 counted(other.samples, "sample"), other.flags));
  }
  return head_item("Function", listing.function.name, width) +
         head_item("Module",
                   (listing.module.path.empty() ? listing.module.name : listing.module.path) +
                       (build.empty() ? "" : ", build " + build),
                   width) +
         head_items("Others", others, width) + head_item("Range", describe_range(found.overview), width) +
         head_item("Filter", found.overview.filter, width) + head_items("Warning", listing.warnings, width);
}

std::string event_totals(const Listing& listing, std::size_t width) {
  Table table({{"Hits"}, {"Of all"}, {"Per second"}, {"Event", Table::Kind::name}});
  for (const query::EventColumn& event : listing.events) {
    table.add_row({with_commas(event.amount.samples), format_share(event.amount, event.all),
                   format_amount(query::per_second(event.amount, event.active_seconds), event.unit),
                   event.name});
  }
  return "\n" + table.render(width);
}

std::string hottest_lines(const Listing& listing, const OutputStyle& style, const std::string& unit) {
  std::vector<LineSum> sums = sampled_lines(listing);
  if (sums.empty()) return "";
  sums.resize(std::min(sums.size(), kHottestLines));
  const Columns columns(listing, style);
  std::vector<std::string> rows = columns.titles();
  for (const LineSum& sum : sums)
    rows.push_back(columns.figures(sum.amounts) + line_text(*sum.first, columns));
  return "\nHottest lines, " + unit + "\n" + joined_lines(rows);
}

}  // namespace

TextListing text_listing(const Listing& listing, const OutputStyle& style) {
  const Columns columns(listing, style);
  TextListing text{columns.titles()};
  const std::vector<bool> shown = shown_instructions(listing, style.whole);
  lines::SourceLocation before;
  std::uint64_t most = 0;
  for (std::size_t index = 0; index < shown.size(); ++index) {
    if (!shown[index]) {
      const std::size_t first = index;
      while (index + 1 < shown.size() && !shown[index + 1]) ++index;
      text.rows.push_back(columns.figures({}) + "... " +
                          counted(index + 1 - first,
                                  listing.module.kind == ModuleKind::interpreted ? "line" : "instruction") +
                          " without samples");
      before = {};
      continue;
    }
    const Instruction& instruction = listing.instructions[index];
    // Interpreted code has lines in the place of instructions.
    const bool line_only = instruction.text.empty() && instruction.location.line.known();
    if (!line_only) add_source(text.rows, instruction, before, columns);
    before = instruction.location;
    if (!instruction.amounts.empty() && instruction.amounts.front().total > most) {
      most = instruction.amounts.front().total;
      text.hottest = text.rows.size();
    }
    text.rows.push_back(columns.figures(instruction.amounts) +
                        (line_only ? script_text(listing, instruction, columns)
                                   : instruction_text(listing, instruction, columns)));
  }
  return text;
}

std::string text_annotation(const query::FoundFunction& found, const Listing& listing,
                            const OutputStyle& style) {
  const std::string unit = style.hits ? "in samples" : "in percent of the function's events";
  const TextListing code = text_listing(listing, style);
  return annotation_head(found, listing, style.width) + event_totals(listing, style.width) +
         hottest_lines(listing, style, unit) +
         (code.rows.empty() ? ""
                            : "\nCode, " + unit + "\n" + joined_lines(code.head) + joined_lines(code.rows));
}

}  // namespace pmc::present
