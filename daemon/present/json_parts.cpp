// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/json_parts.h"

namespace pmc::present {
namespace {

Json run_json(const query::SelectedRun& source) {
  const Run& run = source.stored.run;
  return Object()
      .set("run", source.stored.id)
      .set("store", source.store)
      .time("started", run.started)
      .set("ended", source.stored.ended ? Json(text::iso_time(*source.stored.ended)) : Json())
      .set("interrupted", source.interrupted)
      .text("host", run.host)
      .text("kernel", run.kernel)
      .text("cpu", run.cpu)
      .text("source", run.source)
      .text("backend", run.backend)
      .text("reason", run.reason)
      .text("scope", run.scope)
      .set("notes", texts_json(run.notes))
      .take();
}

Json gap_json(const query::HostGap& entry) {
  return Object()
      .text("host", entry.host)
      .time("from", entry.gap.from)
      .time("to", entry.gap.from + entry.gap.duration)
      .seconds("seconds", entry.gap.duration)
      .text("reason", entry.gap.reason)
      .take();
}

}  // namespace

Json texts_json(const std::vector<std::string>& lines) {
  return array_of(lines, [](const std::string& line) { return Json(valid_utf8(line)); });
}

Json estimate_json(const std::optional<Estimate>& estimate) {
  if (!estimate) return nullptr;
  return Object().set("value", estimate->value).set("low", estimate->low).set("high", estimate->high).take();
}

Json label_json(const query::Label& label) {
  if (const auto* name = std::get_if<std::string>(&label)) return valid_utf8(*name);
  if (const auto* number = std::get_if<std::int64_t>(&label)) return *number;
  return nullptr;
}

Object labelled(const query::Keys& keys, const std::vector<query::Label>& labels) {
  Object object;
  for (std::size_t key = 0; key < labels.size(); ++key) object.set(keys[key]->name, label_json(labels[key]));
  return object;
}

Object& add_range(Object& object, const query::Overview& overview) {
  if (const auto [read, stored] = overview.preview; stored > 0)
    object.set("preview", Object().set("windows_read", read).set("stored_windows", stored).take());
  return object.time("from", overview.from)
      .time("to", overview.to)
      .set("sampled_seconds", overview.sampled_seconds)
      .set("windows", overview.windows)
      .set("rolled_up", overview.coarsest != RollupLevel::window)
      .set("gaps", array_of(overview.gaps, gap_json))
      .set("runs", array_of(overview.runs, run_json));
}

Json key_names(const query::Keys& keys) {
  return array_of(keys, [](const query::Key* key) { return Json(key->name); });
}

std::string printed(Object& object) {
  return text::printable_json(object.take().dump(1)) + "\n";
}

}  // namespace pmc::present
