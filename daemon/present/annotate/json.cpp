// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotate/json.h"

#include <fmt/core.h>

#include "base/text/calendar.h"
#include "base/text/json_string.h"
#include "code/symbols/bytes.h"
#include "query/statistics.h"

namespace pmc::present {
namespace {

using text::json_array;
using text::json_string;

constexpr std::string_view kOneALine = ",\n  ";

std::string string_or_null(const std::string& text) {
  return text.empty() ? "null" : json_string(text);
}

std::string line_fields(const lines::Line& line) {
  if (!line.known()) return R"("file": null, "line": null)";
  return fmt::format(R"("file": {}, "line": {})", json_string(line.file), line.number);
}

std::string source_fields(const Instruction& instruction) {
  return fmt::format(R"({}, "source": {})", line_fields(instruction.place.line),
                     instruction.source ? json_string(*instruction.source) : "null");
}

std::string amount_fields(const std::vector<query::Amount>& amounts) {
  return fmt::format(
      R"("samples": {}, "total": {})",
      json_array(amounts, [](const query::Amount& amount) { return std::to_string(amount.samples); }),
      json_array(amounts, [](const query::Amount& amount) { return std::to_string(amount.total); }));
}

std::string instruction_json(const Instruction& instruction) {
  const std::string inlined = json_array(instruction.place.inlined, [](const lines::Inlined& call) {
    return fmt::format(R"({{"function": {}, {}}})", json_string(call.function), line_fields(call.called_at));
  });
  return fmt::format(
      R"({{"address": {}, "offset": {}, "bytes": {}, "text": {}, "target": {}, "target_name": {}, {}, )"
      R"("inlined": {}, {}}})",
      instruction.address, instruction.offset, string_or_null(symbols::to_hex(instruction.bytes)),
      string_or_null(instruction.text), instruction.target ? std::to_string(*instruction.target) : "null",
      string_or_null(instruction.target_name), source_fields(instruction), inlined,
      amount_fields(instruction.amounts));
}

std::string line_sum_json(const LineSum& sum) {
  return fmt::format("{{{}, {}}}", source_fields(*sum.first), amount_fields(sum.amounts));
}

std::string column_json(const query::EventColumn& event) {
  return fmt::format(
      R"({{"name": {}, "unit": "{}", "precise": {}, "samples": {}, "total": {}, "per_second": {}, "share": {}}})",
      json_string(event.name), event.unit == Unit::nanoseconds ? "ns" : "count", event.precise,
      event.amount.samples, event.amount.total, query::per_second(event.amount, event.active_seconds),
      query::share_of(event.amount, event.all).value);
}

std::string candidate_json(const query::OtherFunction& other) {
  return fmt::format(R"({{"module": {}, "build": {}, "function": {}, "samples": {}, "flags": {}}})",
                     json_string(other.module), string_or_null(other.build), json_string(other.function),
                     other.samples, json_string(other.flags));
}

}  // namespace

std::string json_annotation(const query::FoundFunction& found, const Listing& listing) {
  return fmt::format(
      R"({{
 "schema": 1, "from": "{}", "to": "{}", "filter": {},
 "function": {}, "start": {}, "size": {},
 "module": {}, "path": {}, "build": {},
 "warnings": {},
 "others": {},
 "events": {},
 "lines": {},
 "instructions": {}
}}
)",
      text::iso_time(found.overview.from), text::iso_time(found.overview.to),
      json_string(found.overview.filter), json_string(listing.function.name), listing.function.start,
      listing.function.size, json_string(listing.module.name), string_or_null(listing.module.path),
      string_or_null(query::build_label(listing.module)), text::json_strings(listing.warnings),
      json_array(found.others, candidate_json, kOneALine), json_array(listing.events, column_json, kOneALine),
      json_array(sampled_lines(listing), line_sum_json, kOneALine),
      json_array(listing.instructions, instruction_json, kOneALine));
}

}  // namespace pmc::present
