// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/browse/views.h"

#include <map>

#include "present/browse/page_json.h"
#include "query/browse/flame.h"
#include "query/browse/marks.h"
#include "query/browse/side_by_side.h"
#include "query/browse/timeline.h"
#include "query/namesakes.h"

namespace pmc::present {
namespace {

constexpr std::size_t kMostSeries = 8;
constexpr std::size_t kMostBuilds = 2000;
constexpr std::size_t kMostNeighbours = 50;

/// Its frames have the tags that a table's rows have.
query::StackTree tree_for(const query::Request& request) {
  query::StackShape shape = request.shape;
  shape.waits_on_top = true;
  shape.reads_files = false;
  return {shape, query::Stackless::module};
}

std::span<const query::Leaf> leaves_of(const query::StackProfile& profile, std::size_t event) {
  if (profile.steps.empty() || event >= profile.overview.events.size()) return {};
  return profile.steps.front().events[event].leaves;
}

Json step_json(const query::Timeline::Step& step) {
  return Object()
      .time("from", step.from)
      .time("to", step.to)
      .set("active_seconds", step.seconds)
      .set("samples", step.samples)
      .set("totals", step.totals)
      .take();
}

Object& add_shown_event(Object& object, const query::Overview& overview, std::size_t event) {
  const bool found = event < overview.events.size();
  return object.set("event", found ? Json(valid_utf8(overview.events[event].name)) : Json())
      .set("active_seconds", found ? overview.events[event].active_seconds : 0);
}

/// A table of a comparison has the names that code has on both sides, which a frame may not have.
std::vector<bool> frames_named(std::span<const query::TreeFrame> frames, const std::string& module,
                               const std::string& function) {
  const auto in_module = [&](const query::TreeFrame& frame) {
    return module.empty() || text::printable(frame.module) == module ||
           text::printable(frame.origin->name) == module;
  };
  const auto exactly = [&](const query::TreeFrame& frame) {
    return in_module(frame) && text::printable(frame.name()) == function;
  };
  const auto across_builds = [&](const query::TreeFrame& frame) {
    return in_module(frame) && frame.code != nullptr &&
           (query::stable_name(frame.function) == function ||
            query::is_named_by(function, *frame.code, false));
  };
  std::vector<bool> wanted(frames.size());
  for (const auto& fits :
       std::initializer_list<std::function<bool(const query::TreeFrame&)>>{exactly, across_builds}) {
    for (std::size_t frame = 0; frame < frames.size(); ++frame)
      wanted[frame] = frames[frame].kind == query::TreeFrame::Kind::code && fits(frames[frame]);
    if (std::ranges::count(wanted, true) > 0) break;
  }
  return wanted;
}

Json neighbours_json(const query::StackTree& tree, const query::Neighbours& found,
                     const query::EventOverview& event) {
  const auto figures = [&](const Amount& part, const Amount& whole) {
    Object object;
    return add_figures(object, part, whole, event.active_seconds).take();
  };
  const auto list = [&](const query::Neighbours::List& all) {
    return array_of(std::span(all).first(std::min(all.size(), kMostNeighbours)), [&](const auto& entry) {
      Json item = figures(entry.second, found.total);
      item["frame"] = frame_json(tree.frames()[entry.first]);
      return item;
    });
  };
  return Object()
      .text("name", event.name)
      .set("self", figures(found.self, event.amount))
      .set("total", figures(found.total, event.amount))
      .set("callers", list(found.callers))
      .set("callees", list(found.callees))
      .set("waits", list(found.waits))
      .take();
}

void add_marks(Object& object, const query::Request& request, WallTime now, const std::string& name,
               std::span<const query::TreeFrame> frames) {
  const bool by_module = request.shape.detail == query::FrameDetail::module;
  const query::SideBySide sides(request, now,
                                {.by = {by_module ? "module" : "function"}, .totals = query::Totals::beside});
  const query::EventComparison& event = compared_event(sides.comparison, name);
  object.set("comparison", comparison_head_json(sides.comparison, event))
      .set("by", key_names(event.keys))
      .set("marks",
           array_of(query::rows_of_frames(frames, event, sides.matching), [&](const query::RowChange* row) {
             return row == nullptr ? Json() : compared_row_json(sides.comparison, event, *row);
           }));
}

}  // namespace

std::string error_view(const std::string& line) {
  Object object;
  return compact(object.set("schema", kSchema).text("error", line));
}

std::string store_view(const query::Selection& selection, WallTime now) {
  query::History history(selection, now);
  const std::vector<query::RunPeriod> runs = query::run_periods(history);
  const query::Overview glance = query::glance_at(history, runs);
  Object all;
  Json keys = Json::array();
  for (const query::Key* key : query::filter_keys()) {
    const unsigned fields = key->fields;
    if (query::population_for(fields) == query::Population::samples &&
        (fields & (query::kStackField | query::kTimeField)) == 0)
      keys.push_back(key->name);
  }
  Object object;
  add_history(object.set("schema", kSchema), runs, glance.filter)
      .set("events", add_events(all, glance).take()["events"])
      .set("keys", std::move(keys))
      .set("warnings", texts_json(glance.warnings));
  return compact(object);
}

std::string builds_view(const query::Selection& selection, WallTime now) {
  query::History history(selection, now);
  std::vector<query::BuildPeriod> builds = query::build_periods(history);
  const std::size_t all = builds.size();
  builds.resize(std::min(all, kMostBuilds));
  Object object;
  object.set("schema", kSchema)
      .set("builds", array_of(builds,
                              [](const query::BuildPeriod& period) {
                                return Object()
                                    .text("module", period.module)
                                    .text("build", period.build)
                                    .time("from", period.from)
                                    .time("to", period.to)
                                    .set("samples", period.samples)
                                    .take();
                              }))
      .set("builds_left_out", all - builds.size());
  return compact(object);
}

std::string timeline_view(const query::Selection& selection, WallTime now, const std::string& event,
                          const query::Key& key, std::size_t most_steps) {
  query::History history(selection, now);
  const query::Timeline timeline = query::make_timeline(history, key, event, most_steps, kMostSeries);
  Object object;
  add_events(add_head(object, timeline.overview), timeline.overview);
  add_shown_event(object, timeline.overview, timeline.event)
      .text("by", key.name)
      .set("series", array_of(timeline.series, label_json))
      .set("steps", array_of(timeline.steps, step_json));
  return compact(object);
}

std::string flame_view(const query::Request& request, WallTime now, const std::string& event,
                       const query::FlameView& view) {
  query::History history(request.selection, now);
  query::StackTree tree = tree_for(request);
  const query::StackProfile profile = query::read_stacks(history, tree);
  const std::size_t shown = query::event_to_show(profile.overview, event);
  const query::Flame flame = query::make_flame(tree, leaves_of(profile, shown), view);

  std::vector<query::TreeFrame> frames;
  std::map<std::uint32_t, std::size_t> places;
  Json nodes = Json::array();
  for (const query::FlameNode& node : flame.nodes) {
    const bool is_root = nodes.empty();
    if (!is_root && places.try_emplace(node.frame, frames.size()).second)
      frames.push_back(tree.frames()[node.frame]);
    nodes.push_back(
        Json::array({is_root ? Json() : Json(node.parent), is_root ? Json() : Json(places[node.frame]),
                     node.total.samples, node.total.total, node.self.samples, node.self.total}));
  }
  Object object;
  add_shown_event(add_head(object, profile.overview), profile.overview, shown)
      .set("pruned", flame.pruned)
      .set("frames", array_of(frames, frame_json))
      .set("frame_ids", array_of(frames, query::frame_id))
      .set("nodes", std::move(nodes));
  if (request.base && shown < profile.overview.events.size())
    add_marks(object, request, now, profile.overview.events[shown].name, frames);
  return compact(object);
}

std::string function_view(const query::Request& request, WallTime now, const std::string& module,
                          const std::string& function) {
  query::History history(request.selection, now);
  query::StackTree tree = tree_for(request);
  const query::StackProfile profile = query::read_stacks(history, tree);
  const std::vector<bool> wanted = frames_named(tree.frames(), module, function);
  Json events = Json::array();
  for (std::size_t event = 0; event < profile.overview.events.size(); ++event) {
    events.push_back(neighbours_json(tree, query::neighbours_of(tree, leaves_of(profile, event), wanted),
                                     profile.overview.events[event]));
  }
  Object object;
  return compact(add_head(object, profile.overview).set("events", std::move(events)));
}

}  // namespace pmc::present
