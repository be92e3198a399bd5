// SPDX-License-Identifier: GPL-2.0-or-later
#include <nlohmann/json.hpp>

#include "base/text/escape.h"
#include "pmcctl/stat/result.h"
#include "present/text/numbers.h"

namespace pmc::counting {

std::string stat_json(const Result& result) {
  using Json = nlohmann::ordered_json;
  Json root = {{"schema", 1},
               {"scope", text::valid_utf8(result.scope)},
               {"time", static_cast<double>(result.stretch.end) / kSecond},
               {"seconds", result.seconds()},
               {"regions", result.stretch.regions}};
  for (const char* list : {"events", "metrics", "omitted_metrics", "missing"}) root[list] = Json::array();
  std::vector<MissingEvent> missing = result.plan->missing;
  for (std::size_t i = 0; i < result.plan->events.size(); ++i) {
    const Event& event = result.plan->events[i];
    const Reading& reading = result.stretch.readings.events[i];
    const auto total = reading.total();
    if (!total) {
      missing.push_back({event.name, reading.why_no_total()});
      continue;
    }
    root["events"].push_back({{"name", text::valid_utf8(event.name)},
                              {"meaning", text::valid_utf8(event.meaning)},
                              {"unit", present::unit_name(event.unit)},
                              {"total", *total},
                              {"per_second", result.per_second(*total)},
                              {"scaled", reading.scaled()},
                              {"counted", reading.count},
                              {"counted_share", counted_share(reading)}});
  }
  for (const MetricValue& metric : result.metrics.values) {
    // Counts are exact, but nothing tells how far a scaled one is off.
    const Json bound = metric.scaled ? Json() : Json(metric.value);
    root["metrics"].push_back({{"name", metric.name},
                               {"value", metric.value},
                               {"low", bound},
                               {"high", bound},
                               {"scaled", metric.scaled}});
  }
  for (const OmittedMetric& metric : result.metrics.omitted) {
    root["omitted_metrics"].push_back({{"name", metric.name}, {"reason", metric.reason}});
  }
  for (const MissingEvent& event : missing) {
    root["missing"].push_back({{"name", text::valid_utf8(event.name)}, {"reason", event.reason}});
  }
  root["notes"] = result.plan->notes;
  return text::printable_json(root.dump()) + "\n";
}

}  // namespace pmc::counting
