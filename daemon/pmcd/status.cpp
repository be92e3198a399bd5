// SPDX-License-Identifier: GPL-2.0-or-later
// The daemon's answer to requests on its control socket.
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/os/kernel_features.h"
#include "base/text/escape.h"
#include "pmcd/daemon.h"
#include "present/json.h"

namespace pmc::pmcd {

using Json = nlohmann::ordered_json;
using present::text_or_null;

namespace {

/// Which programs run is only for those who may read the profiles.
Json naming_json(const collect::NamingBacklog& naming, control::Access access) {
  const auto seconds = [](Nanos time) { return static_cast<double>(time - time % kMillisecond) / kSecond; };
  Json oldest = Json::array();
  for (const auto& [path, waited] : naming.oldest)
    oldest.push_back({{"path", text::valid_utf8(path)}, {"seconds", seconds(waited)}});
  return {{"files", naming.files},
          {"seconds", seconds(naming.longest_wait())},
          {"oldest", access >= control::Access::read ? oldest : Json()},
          {"maps", naming.maps},
          {"map_bytes", naming.map_bytes}};
}

Json overhead_json(const std::optional<Overhead>& overhead) {
  if (!overhead) return {};
  const auto percent = [](double share) { return std::round(share * 1e6) / 1e4; };
  const auto or_null = [](std::uint64_t number) { return number != 0 ? Json(number) : Json(); };
  Json rates = Json::array();
  for (const auto& [event, frequency, period, lowered] : overhead->rates) {
    rates.push_back({{"event", event},
                     {"frequency", or_null(frequency)},
                     {"period", or_null(period)},
                     {"lowered", lowered}});
  }
  return {{"percent", percent(overhead->total())},
          {"max_percent", overhead->cap ? Json(percent(*overhead->cap)) : Json()},
          {"daemon_percent", percent(overhead->daemon)},
          {"symbolizer_percent", percent(overhead->symbolizer)},
          {"interrupts_percent", percent(overhead->interrupts)},
          {"estimated", overhead->estimated},
          {"rates", rates}};
}

}  // namespace

std::string Daemon::status_json(control::Access access) const {
  const Supervisor::Status status = supervisor_->status();
  const store::Health health = archive_.health();
  Json kernel_lacks = Json::array();
  for (const auto& [name, effect] : os::missing_kernel_features())
    kernel_lacks.push_back({{"name", name}, {"effect", effect}});
  Json missing = Json::array();
  for (const MissingEvent& event : status.run.missing)
    missing.push_back({{"name", event.name}, {"reason", event.reason}});
  Json all = {{"schema", 1},
              {"state", status.sampling ? "sampling" : "idle"},
              {"pid", getpid()},
              {"source", status.run.source},
              {"backend", status.run.backend},
              {"reason", status.run.reason},
              {"scope", text::valid_utf8(status.run.scope)},
              {"events", status.events},
              {"missing", missing},
              {"notes", status.run.notes},
              {"kernel_lacks", kernel_lacks},
              {"paused", text_or_null(status.paused)},
              {"samples", status.totals.samples},
              {"stacks",
               {{"all", status.totals.stacks.all},
                {"whole", status.totals.stacks.whole},
                {"user", status.totals.stacks.user},
                {"in_place", status.totals.stacks.in_place}}},
              {"overhead", overhead_json(status.overhead)},
              {"naming", naming_json(status.naming, access)},
              {"symbolizer", symbolizer_.json(access)},
              {"report", text_or_null(status.report)},
              {"listen", text_or_null(publisher_.address())},
              {"config", text_or_null(settings_.config)},
              {"reload_problem", text_or_null(reload_problem_)},
              {"store",
               {{"dir", text::valid_utf8(archive_.dir())},
                {"bytes", health.bytes},
                {"problem", text_or_null(health.problem)},
                {"windows_stored", health.windows_stored},
                {"windows_dropped", health.windows_dropped},
                {"samples_dropped", health.samples_dropped},
                {"repairs", health.repairs},
                {"last_repair", text_or_null(health.last_repair)},
                {"damaged_files", health.damaged_files},
                {"damaged_bytes", health.damaged_bytes}}}};
  add_to_json<EventCounters>(all, status.totals);
  add_to_json(all, status.totals.window);
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace pmc::pmcd
