// SPDX-License-Identifier: GPL-2.0-or-later
// A listing as JSON. Keys are only ever added.
#include <nlohmann/json.hpp>

#include "base/text/calendar.h"
#include "base/text/escape.h"
#include "base/text/hex.h"
#include "present/annotate/listing.h"
#include "present/format.h"
#include "present/json.h"
#include "present/text/numbers.h"
#include "query/statistics.h"

namespace pmc::present {
namespace {

using Json = nlohmann::ordered_json;
using text::valid_utf8;

void add_line(Json& object, const lines::Line& line) {
  object["file"] = line.known() ? Json(valid_utf8(line.file)) : Json();
  object["line"] = line.known() ? Json(line.number) : Json();
}

void add_source_line(Json& object, const Instruction& instruction) {
  add_line(object, instruction.location.line);
  object["source"] = instruction.source ? Json(valid_utf8(*instruction.source)) : Json();
}

void add_amounts(Json& object, const std::vector<Amount>& amounts) {
  for (const char* key : {"samples", "total"}) object[key] = Json::array();
  for (const Amount& amount : amounts) {
    object["samples"].push_back(amount.samples);
    object["total"].push_back(amount.total);
  }
}

Json instruction_json(const Instruction& instruction) {
  Json object{{"address", instruction.address},
              {"offset", instruction.offset},
              {"bytes", text_or_null(text::to_hex(instruction.bytes))},
              {"text", text_or_null(instruction.text)},
              {"target", instruction.target ? Json(*instruction.target) : Json()},
              {"target_name", text_or_null(instruction.target_name)}};
  add_source_line(object, instruction);
  Json& inlined = object["inlined"] = Json::array();
  for (const lines::Inlined& call : instruction.location.inlined) {
    add_line(inlined.emplace_back(Json{{"function", valid_utf8(call.function)}}), call.called_at);
  }
  add_amounts(object, instruction.amounts);
  return object;
}

}  // namespace

std::string json_annotation(const query::FoundFunction& found, const Listing& listing,
                            const OutputStyle& /*style*/) {
  Json all{{"schema", 1},
           {"from", text::iso_time(found.overview.from)},
           {"to", text::iso_time(found.overview.to)},
           {"filter", valid_utf8(found.overview.filter)},
           {"function", valid_utf8(listing.function.name)},
           {"start", listing.function.start},
           {"size", listing.function.size},
           {"module", valid_utf8(listing.module.name)},
           {"path", text_or_null(listing.module.path)},
           {"build", text_or_null(query::build_label(listing.module))}};
  if (const auto [read, stored] = found.overview.preview; stored > 0)
    all["preview"] = {{"windows_read", read}, {"stored_windows", stored}};
  for (const char* key : {"warnings", "others", "events", "lines", "instructions"}) all[key] = Json::array();
  for (const std::string& warning : listing.warnings) all["warnings"].push_back(valid_utf8(warning));
  for (const query::OtherFunction& other : found.others) {
    all["others"].push_back({{"module", valid_utf8(other.module)},
                             {"build", text_or_null(other.build)},
                             {"function", valid_utf8(other.function)},
                             {"samples", other.samples},
                             {"flags", valid_utf8(other.flags)}});
  }
  for (const query::EventColumn& event : listing.events) {
    all["events"].push_back({{"name", valid_utf8(event.name)},
                             {"unit", unit_name(event.unit)},
                             {"precise", event.precise},
                             {"samples", event.amount.samples},
                             {"total", event.amount.total},
                             {"per_second", query::per_second(event.amount, event.active_seconds)},
                             {"share", query::share_of(event.amount, event.all).value}});
  }
  for (const LineSum& sum : sampled_lines(listing)) {
    Json& line = all["lines"].emplace_back();
    add_source_line(line, *sum.first);
    add_amounts(line, sum.amounts);
  }
  for (const Instruction& each : listing.instructions) all["instructions"].push_back(instruction_json(each));
  return text::printable_json(all.dump(1)) + "\n";
}

}  // namespace pmc::present
