// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/format.h"

#include <algorithm>

#include "present/json.h"

namespace pmc::present {

ReportWriter text_report, text_tree, csv_report;
DiffWriter text_diff, json_diff, csv_diff;
ChangesWriter text_changes, json_changes, csv_changes;
ExplanationWriter text_explanation, json_explanation;
AnnotationWriter text_annotation, json_annotation;
StackWriter folded, pprof, html;

namespace {

constexpr auto kOutputFormats = std::to_array<OutputFormat>({
    {.name = "text",
     .media_type = "text/plain; charset=utf-8",
     .report =
         [](const query::Profile& profile, const OutputStyle& style) {
           return (style.tree ? text_tree : text_report)(profile, style);
         },
     .diff = text_diff,
     .changes = text_changes,
     .explanation = text_explanation,
     .annotation = text_annotation,
     .shows_warnings = true},
    {.name = "json",
     .media_type = "application/json",
     .report = [](const query::Profile& profile, const OutputStyle&) { return json_report(profile); },
     .diff = json_diff,
     .changes = json_changes,
     .explanation = json_explanation,
     .annotation = json_annotation},
    {.name = "csv",
     .media_type = "text/csv; charset=utf-8",
     .report = csv_report,
     .diff = csv_diff,
     .changes = csv_changes},
    {.name = "folded",
     .media_type = "text/plain; charset=utf-8",
     .endings = {".folded"},
     .stacks = folded,
     .one_count = true},
    {.name = "pprof",
     .media_type = "application/octet-stream",
     .endings = {".pprof", ".pb.gz"},
     .stacks = pprof,
     .binary = true},
    {.name = "html",
     .media_type = "text/html; charset=utf-8",
     .endings = {".html", ".htm"},
     .stacks = html,
     .binary = true,
     .holds_base = true,
     .is_page = true},
});

}  // namespace

std::span<const OutputFormat> output_formats() {
  return kOutputFormats;
}

const OutputFormat& format_named(std::string_view name) {
  const auto* const format = std::ranges::find(kOutputFormats, name, &OutputFormat::name);
  if (format != kOutputFormats.end()) return *format;
  throw UsageError("there is no format '" + std::string(name) + "'", "--help lists them");
}

}  // namespace pmc::present
