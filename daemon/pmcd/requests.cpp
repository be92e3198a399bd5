// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/requests.h"

#include <nlohmann/json.hpp>

#include "text/escape.h"

namespace pmc::pmcd {
namespace {

using Json = nlohmann::ordered_json;

Json text_or_null(const std::string& line) {
  return line.empty() ? Json() : Json(text::valid_utf8(line));
}

double seconds(std::int64_t nanoseconds) {
  return static_cast<double>(nanoseconds) / kSecond;
}

Json status_json(const service::Supervisor::Status& status, const service::Archive& archive) {
  const store::Health health = archive.health();
  Json missing = Json::array();
  for (const MissingEvent& event : status.run.missing)
    missing.push_back({{"name", event.name}, {"reason", event.reason}});
  Json lost_by_reason = Json::object();
  for (std::size_t reason = 0; reason < kLossReasons; ++reason) {
    lost_by_reason[kLossNames.at(reason)] = status.totals.lost.at(reason);
  }
  return {{"schema", 1},
          {"state", status.sampling ? "sampling" : "idle"},
          {"pid", getpid()},
          {"source", status.run.source},
          {"backend", status.run.backend},
          {"reason", status.run.reason},
          {"scope", text::valid_utf8(status.run.scope)},
          {"events", status.events},
          {"missing", missing},
          {"notes", status.run.notes},
          {"paused", text_or_null(status.paused)},
          {"samples", status.totals.samples},
          {"lost", status.totals.all_lost()},
          {"lost_by_reason", lost_by_reason},
          {"throttled_seconds", seconds(status.totals.throttled)},
          {"stacks",
           {{"all", status.totals.stacks.all},
            {"whole", status.totals.stacks.whole},
            {"user", status.totals.stacks.user},
            {"in_place", status.totals.stacks.in_place}}},
          {"report", text_or_null(status.report)},
          {"store",
           {{"dir", text::valid_utf8(archive.dir())},
            {"bytes", health.bytes},
            {"problem", text_or_null(health.problem)},
            {"windows_stored", health.windows_stored},
            {"windows_dropped", health.windows_dropped},
            {"samples_dropped", health.samples_dropped}}}};
}

}  // namespace

std::string serve_request(const std::string& request, bool may_control, service::Supervisor& supervisor,
                          const service::Archive& archive, bool& ending) {
  if (request != "status" && !may_control) throw Error("no permission to control this pmcd", "run as root");
  if (request == "start") {
    supervisor.start();
  } else if (request == "stop" || request == "shutdown") {
    ending = ending || request == "shutdown";
    supervisor.stop();
  } else if (request != "status") {
    throw Error("this pmcd does not know that request", "restart it, so that it is of pmcctl's release");
  }
  return status_json(supervisor.status(), archive).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace pmc::pmcd
