// SPDX-License-Identifier: GPL-2.0-or-later
#include <array>

#include "present/explain_words.h"
#include "present/format.h"
#include "present/json_parts.h"

namespace pmc::present {
namespace {

Json split_json(const std::optional<SlotSplit>& split) {
  if (!split) return nullptr;
  Object object;
  for (std::size_t part = 0; part < split->parts.size(); ++part)
    object.set(kSlotPartNames.at(part).name, estimate_json(split->parts.at(part)));
  return object.take();
}

Object& add_share(Object& object, const query::Share& share) {
  return object.set("share", share.value).set("share_low", share.low).set("share_high", share.high);
}

Json words_or_null(const std::string& words) {
  return words.empty() ? Json() : Json(words);
}

Json hot_line_json(const query::HotLine& line) {
  return add_share(Object().text("line", line.place).set("samples", line.samples), line.share).take();
}

Json slow_load_json(const query::SlowLoad& load) {
  return add_share(Object().text("line", load.place).text("level", load.level).set("loads", load.loads),
                   load.share)
      .set("mean_latency", load.mean_latency ? Json(*load.mean_latency) : Json())
      .take();
}

Json explained_row_json(const query::Explanation& explanation, const query::ExplainedRow& row) {
  constexpr std::array kDoubts{"", "few_samples", "overlap", "skid", "plain_events", "no_memory_events"};
  const query::Verdict& verdict = row.verdict;
  const std::optional<double> seconds = seconds_to_decide(verdict, explanation.overview);
  Object evidence;
  for (const MetricValue& metric : row.evidence)
    evidence.set(metric.name, estimate_json(Estimate{metric.value, metric.low, metric.high}));
  Object object = labelled(explanation.keys, row.labels);
  return add_share(object.set("samples", row.samples), row.share)
      .set("bound", query::name_of(verdict.bound))
      .set("slots", split_json(verdict.split))
      .set("evidence", evidence.take())
      .set("lines", array_of(row.lines, hot_line_json))
      .set("loads", array_of(row.loads, slow_load_json))
      .set("gain", estimate_json(row.gain))
      .set("advice", words_or_null(advice_for(verdict)))
      .set("covered", row.covered)
      .set("skid", verdict.strayed)
      .set("candidates", array_of(verdict.candidates, query::name_of))
      .set("doubt", words_or_null(kDoubts.at(static_cast<std::size_t>(verdict.doubt))))
      .set("reason", words_or_null(doubt_words(verdict, explanation.overview)))
      .set("seconds_to_decide", seconds ? Json(*seconds) : Json())
      .take();
}

}  // namespace

std::string json_explanation(const query::Explanation& explanation, const OutputStyle& /*style*/) {
  Object object;
  add_range(object.set("schema", kSchema), explanation.overview)
      .set("by", key_names(explanation.keys))
      .text("filter", explanation.overview.filter)
      .set("notes", texts_json(explanation.overview.notes))
      .set("warnings", texts_json(explanation.overview.warnings))
      .text("event", explanation.cycles)
      .set("method", explanation.families.empty() ? "plain" : "topdown")
      .set("families", texts_json(explanation.families))
      .set("slots", split_json(explanation.whole))
      .set("rows",
           array_of(explanation.rows,
                    [&](const query::ExplainedRow& row) { return explained_row_json(explanation, row); }))
      .set("rows_left_out", explanation.rows_left_out);
  return printed(object);
}

}  // namespace pmc::present
