// SPDX-License-Identifier: GPL-2.0-or-later
// The table of output formats. A new format is a file with its writers, and a row in format.cpp.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "present/text/layout.h"
#include "query/calls/call_report.h"
#include "query/changes/changes.h"
#include "query/compare/comparison.h"
#include "query/explain/explanation.h"
#include "query/function_samples.h"

namespace pmc::present {

struct Listing;

/// Each format heeds those that apply to it.
struct OutputStyle {
  std::size_t width = kUsualWidth;      ///< Names and source text are cut to it; instructions never are.
  std::size_t limit = 0;                ///< For the lists whose length the query leaves open; 0 for none.
  std::optional<query::CallView> tree;  ///< Set if the profile is from make_call_report().
  bool whole = true;                    ///< If not, a listing leaves out long stretches without samples.
  bool hits = false;                    ///< A listing has numbers of samples, in place of percentages.

  /// How many of a list's `count` items are within the limit.
  [[nodiscard]] std::size_t shown(std::size_t count) const {
    return limit == 0 ? count : std::min(limit, count);
  }
  [[nodiscard]] std::span<const query::RowChange> shown_rows(const query::Comparison& comparison,
                                                             const query::EventComparison& event) const {
    return std::span(event.rows).first(comparison.tree ? event.rows_in_tree : shown(event.rows.size()));
  }
};

struct ExportOptions {
  query::StackShape shape;
  std::size_t limit = 0;  ///< The heaviest stacks to keep; the rest are summed up in one. 0 keeps all.
  query::History* base = nullptr;  ///< What to compare with, if the format `holds_base`.
  bool hits = false;               ///< Samples are counted in place of events, if the format has `one_count`.
};

struct Export {
  std::string bytes;
  std::vector<std::string> messages;  ///< For standard error.
};

using ReportWriter = std::string(const query::Profile&, const OutputStyle&);
using DiffWriter = std::string(const query::Comparison&, const OutputStyle&);
using ChangesWriter = std::string(const query::Changes&, const OutputStyle&);
using ExplanationWriter = std::string(const query::Explanation&, const OutputStyle&);
using AnnotationWriter = std::string(const query::FoundFunction&, const Listing&, const OutputStyle&);
/// Throws Error.
using StackWriter = Export(query::History&, const ExportOptions&);

struct OutputFormat {
  std::string_view name;
  std::string_view media_type;
  std::array<std::string_view, 2> endings;  ///< An export to a file with such a name needs no --format.

  // A writer is null for what the format cannot show.
  ReportWriter* report = nullptr;
  DiffWriter* diff = nullptr;
  ChangesWriter* changes = nullptr;
  ExplanationWriter* explanation = nullptr;
  AnnotationWriter* annotation = nullptr;
  StackWriter* stacks = nullptr;

  bool binary = false;          ///< It is of no use on a terminal.
  bool shows_warnings = false;  ///< If not, a command tells them on standard error.
  bool holds_base = false;
  bool is_page = false;    ///< Its stacks are for people, as text is.
  bool one_count = false;  ///< A stack has either its events or its samples, and not both.
};

std::span<const OutputFormat> output_formats();

/// Throws UsageError.
const OutputFormat& format_named(std::string_view name);

/// The names of the formats that have a writer or a property, such as &OutputFormat::diff.
template <typename Member>
std::vector<std::string> formats_with(Member OutputFormat::*member) {
  std::vector<std::string> names;
  for (const OutputFormat& format : output_formats()) {
    if (format.*member) names.emplace_back(format.name);
  }
  return names;
}

}  // namespace pmc::present
