// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcd/symbolizer_status.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/os/clock.h"
#include "base/text/escape.h"
#include "code/identify_request.h"
#include "present/json.h"

namespace pmc::pmcd {

void SymbolizerStatus::check() {
  try {
    workers_.call(code::IdentifyRequest(), {.deadline = os::monotonic_now() + 10 * kSecond});
  } catch (const code::WorkerError& error) {
    if (error.cause == code::WorkerError::Cause::unavailable)
      spdlog::warn("programs cannot be named: {}", text::printable(error.what()));
  }
  for (const std::string& part : workers_.status().missing)
    spdlog::warn("the symbolizer's sandbox lacks {}", text::printable(part));
}

nlohmann::ordered_json SymbolizerStatus::json(control::Access access) const {
  code::PoolStatus status = workers_.status();
  if (access < control::Access::read) status.last_fatal_inputs.clear();
  auto fatal = nlohmann::ordered_json::array();
  for (const auto& [name, reason] : status.last_fatal_inputs)
    fatal.push_back({{"name", text::valid_utf8(name)}, {"reason", text::valid_utf8(reason)}});
  return {{"sandbox", status.started == 0      ? "unknown"
                      : status.missing.empty() ? "whole"
                                               : "partial"},
          {"sandbox_missing", status.missing},
          {"problem", present::text_or_null(status.problem)},
          {"running", status.running},
          {"started", status.started},
          {"killed", status.killed},
          {"fatal_inputs", status.fatal_inputs},
          {"last_fatal_inputs", fatal}};
}

}  // namespace pmc::pmcd
