// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/request_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/model/error.h"
#include "base/text/fields.h"
#include "base/text/quantity.h"
#include "events/names.h"
#include "events/topdown/event_names.h"
#include "query/matcher.h"
#include "query/waits.h"
#include "query/wall.h"

namespace pmc::query {
namespace {

constexpr std::size_t kScreenful = 20;
constexpr double kLeastShareAsText = 0.01;

void add_patterns(const Key& key, const std::string& typed, Filter::Patterns& all) {
  if (key.has_choices()) cli::check_choice(std::string(key.placeholder), typed);
  std::vector<std::string>& patterns = all[std::string(key.name)];
  std::ranges::move(key.parse != nullptr ? key.parse(typed) : std::vector{typed},
                    std::back_inserter(patterns));
  if (patterns.size() > 8192) throw UsageError("a filter takes 8192 values at most", "give fewer");
}

bool is_of_samples(const Key& key) {
  return population_for(key.fields) == Population::samples;
}

void add_event(const std::string& typed, std::vector<std::string>& patterns) {
  const auto [name, mode] = events::topdown::without_mode(typed);
  if (name != events::topdown::kPreset) return patterns.push_back(events::reported_name(typed));
  patterns.push_back(fmt::format("cycles{}", mode));
  patterns.push_back(fmt::format("{}*{}", events::topdown::kPrefix, mode));
}

Keys keys_to_explain(const std::vector<std::string>& names) {
  Keys keys = keys_named(names);
  for (const Key* key : std::views::reverse(keys)) {  // A key's companions come before it.
    if ((key->fields & (kOffsetField | kTimeField | kWaitField)) != 0 || !is_of_samples(*key)) {
      throw UsageError(
          fmt::format("explain cannot judge rows by {}", key->name),
          "use function, module, process, thread, container or cpu, and narrow them with filters");
    }
  }
  return keys;
}

/// `check` throws UsageError for keys that the command cannot use.
void declare_by(cli::Command& command, const std::string& help, std::vector<std::string>& by,
                Keys (*check)(const std::vector<std::string>&)) {
  const auto add_keys = [&by, check](const std::string& list) {
    for (std::string& key : parse_list(list)) by.push_back(std::move(key));
    check(by);
  };
  command.option("--by", "KEYS", help, add_keys).adds_up = true;
}

}  // namespace

void RequestParser::declare_selection(cli::Command& command) {
  Selection& selection = typed_.selection;
  command.option("-d,--dir", "DIR",
                 std::string("The store (") + cli::kDefaultDir + "); repeat it to add hosts up",
                 selection.dirs);
  command.option("--since", "TIME", "Such as 03:10, 'yesterday 14:00', 15m or mark:deploy",
                 cli::non_empty(selection.since));
  command.option("--until", "TIME", "Likewise", cli::non_empty(selection.until));
  command.option("--run", "N|last", "Only that run, from one start to its stop; or several, as in 1-5",
                 cli::non_empty(selection.run));
  command.option(
      "-e,--event,--events", "LIST", "Only these events; wall is cpu-clock and off-cpu as one",
      [&selection](const std::string& list) {
        for (const std::string& name : parse_list(list)) add_event(name, selection.filter.events);
        if (asks_for_wall(selection.filter) && std::ranges::any_of(selection.filter.events, is_wall_part))
          throw UsageError("wall holds cpu-clock and off-cpu", "ask for it or for them");
      });
  for (const Key* key : filter_keys()) {
    if (is_of_samples(*key) && !key->placeholder.empty()) declare_filter(command, *key);
  }
  const auto exclude = [this](const std::string& typed) {
    const std::size_t equals = typed.find('=');
    if (equals == std::string::npos || equals + 1 == typed.size())
      throw UsageError("'" + typed + "' is not KEY=VALUE",
                       "write one like thread=gc, cpu=0-3 or under=malloc");
    const Key& key = filter_key_named(typed.substr(0, equals));
    if (!is_of_samples(key) && !has_rows_)
      throw UsageError("only report and diff filter branches and loads", "leave it out");
    add_patterns(key, typed.substr(equals + 1), typed_.selection.filter.excluded);
  };
  command.option("--not", "KEY=VALUE", "Leave out what --KEY VALUE would keep, as in thread=gc", exclude)
      .adds_up = true;
  command.flag("--idle", selection.filter.idle, "Count the samples of idle CPUs too, as [idle]");
  command.choice("--frames", "mixed|language|native|all",
                 "Of Python and Java: their frames among native ones, less the runtime's own (mixed); either "
                 "kind; or all",
                 [&selection](const std::string& view) {
                   selection.filter.frames = static_cast<FrameView>(std::ranges::find(kFrameViewNames, view) -
                                                                    kFrameViewNames.begin());
                 });
  command.option("--debug-dir", "DIR",
                 "Also look in this folder or file for debug data and old builds; may repeat",
                 selection.debug_dirs);
}

void RequestParser::declare_filter(cli::Command& command, const Key& key) {
  const std::string name(key.name);
  const std::string names = (name == "pid" ? "-p,--" : "--") + name;
  const std::string placeholder(key.placeholder);
  const std::string help = key.help.empty() ? "Only this row of --by " + name : std::string(key.help);
  const auto add = [this, &key](const std::string& typed) {
    add_patterns(key, typed, typed_.selection.filter.patterns);
  };
  command.option(names, placeholder, help, add).adds_up = true;
}

void RequestParser::declare_keys(cli::Command& command, const std::string& help) {
  declare_by(command, help, typed_.breakdown.by, keys_named);
  command.option("--bucket", "BYTES", "How much one row by address or data spans (16; for loads, 1)",
                 [this](const std::string& size) {
                   bucket_ = size.starts_with("0x") ? text::parse_count(size) : text::parse_size(size);
                   if (bucket_ == 0U)
                     throw UsageError("a bucket cannot be empty", "give 1 for single instructions");
                 });
}

void RequestParser::declare_all_waits(cli::Command& command) {
  command.flag("--all-waits", typed_.selection.filter.all_waits,
               "List a whole machine's idle threads too, which text and pages fold into one row");
}

void RequestParser::declare_limit(cli::Command& command, const std::string& help) {
  command.option("-n,--limit", "N", help,
                 [this](const std::string& count) { limit_ = text::parse_count(count); });
}

void RequestParser::declare_stacks(cli::Command& command, const std::string& usual_key) {
  usual_key_ = usual_key;
  of_stacks_ = true;
  declare_keys(command, "Frames by function, module, address or line; other keys go above the stacks (" +
                            usual_key + ")");
  declare_limit(command, "Keep the heaviest N stacks, and sum the rest up (0: all)");
  if (origin_ != Origin::url) declare_all_waits(command);
}

void RequestParser::declare_rows(cli::Command& command, const std::string& usual_key) {
  usual_key_ = usual_key;
  has_rows_ = true;
  // Only rows can be of branches or loads.
  for (const Key* key : filter_keys()) {
    if (!is_of_samples(*key)) declare_filter(command, *key);
  }
  declare_keys(command, "Rows by any of " + key_list() + " (" + usual_key + ")");
  command.option("--zoom", "MODULE", "List this module's functions; may repeat", typed_.zoom);
  command.option("--step", "DURATION", "How much time one row by time spans (to suit the range)",
                 [&step = typed_.breakdown.step](const std::string& length) {
                   step = text::parse_duration(length);
                   if (step < kMillisecond || step > 3660 * kDay)
                     throw UsageError("a step is from 1 ms to ten years", "try 1m");
                 });
  declare_limit(command, "Rows for each event; 0 for all (20 as text, else all)");
  declare_all_waits(command);
}

void RequestParser::declare_report(cli::Command& command) {
  declare_selection(command);
  declare_rows(command, "module");
  command.flag("--memory", typed_.breakdown.loads, "Rank precisely sampled loads by their latency");
  declare_calls(command);
}

void RequestParser::declare_calls(cli::Command& command) {
  command.choice("--sort", {"self", "total"}, "Rank code by its own events, or with its callees' (self)",
                 sort_);
  command.flag("--tree", tree_, "Show the call tree; as text, the branches of 1% and more");
  command.option("--callers", "FUNCTION", "Show who calls this function", cli::non_empty(callers_));
  command.option("--callees", "FUNCTION", "Show what this function calls", cli::non_empty(callees_));
  command.option("--depth", "N", "Follow calls only this far (all the way)",
                 [this](const std::string& count) { depth_ = text::parse_count(count); });
}

void RequestParser::declare_base(cli::Command& command) {
  command.option("--base-dir", "DIR", "The store to compare with (the same one)", base_.dirs);
  command.option("--base-since", "TIME", "Where the base starts", cli::non_empty(base_.since));
  command.option("--base-until", "TIME", "Where it ends (in the same store: at --since)",
                 cli::non_empty(base_.until));
  command.option("--base-run", "N|last", "The run to compare with; or several, as in 1-5",
                 cli::non_empty(base_.run));
  command.option("--base-build", "ID", "The base's --build, if it is another", cli::non_empty(base_build_));
}

void RequestParser::declare_diff(cli::Command& command) {
  needs_base_ = true;
  declare_selection(command);
  declare_base(command);
  command.choice("--per", "second|run", "Compare rates, or totals (run for recorded commands, else second)",
                 [this](const std::string& per) { typed_.per = per == "run" ? Per::run : Per::second; });
  command.option("--fail-above", "PERCENT",
                 "Exit with 1 for a significant rise of more than this, and 3 if it cannot tell",
                 [this](const std::string& text) { typed_.fail_above = text::parse_percent(text); });
  declare_rows(command, "function");
  declare_calls(command);
}

void RequestParser::declare_changes(cli::Command& command) {
  declare_selection(command);
  usual_key_ = "function";
  declare_by(command, "Whose rates: function, module, container, process and others (function)",
             typed_.breakdown.by, keys_to_follow);
  declare_limit(command, "The largest N changes; 0 for all (20 as text, else all)");
}

void RequestParser::declare_explain(cli::Command& command) {
  explains_ = true;
  declare_selection(command);
  usual_key_ = "function";
  declare_by(command, "Whose verdicts: function, module, process, container and others (function)",
             typed_.breakdown.by, keys_to_explain);
  declare_limit(command, "The hottest N rows; 0 for all (10 as text, else 100)");
}

std::string RequestParser::spelt(std::string_view name) const {
  return (origin_ == Origin::flags ? "--" : "") + std::string(name);
}

Request RequestParser::finish(bool for_text) const {
  Request request = typed_;
  Selection& selection = request.selection;
  selection.names = {spelt("since"), spelt("until")};
  if (selection.dirs.empty() && origin_ == Origin::flags) selection.dirs = {cli::kDefaultDir};
  for (const std::string& module : request.zoom) selection.filter.patterns["module"].push_back(module);
  selection.filter.for_people = for_text && has_rows_;
  if (limit_ == 0) request.markers = SIZE_MAX;
  finish_breakdown(request, for_text);
  finish_tree(request, for_text);
  if (explains_) finish_explain(request, for_text);
  if (of_stacks_) request.shape = shape_of(request, request.breakdown.by);
  if (needs_base_ || !base_.dirs.empty() || base_.has_range() || !base_build_.empty()) finish_base(request);
  return request;
}

void RequestParser::finish_breakdown(Request& request, bool for_text) const {
  Breakdown& breakdown = request.breakdown;
  std::vector<std::string>& by = breakdown.by;
  // Beside a filter by time, a step may only say how long that is.
  const Filter& filter = request.selection.filter;
  const bool for_filter =
      !by.empty() && (filter.patterns.contains("time") || filter.excluded.contains("time"));
  if (breakdown.step != 0 && !for_filter && std::ranges::find(by, "time") == by.end())
    by.insert(by.begin(), "time");
  if (typed_.breakdown.by.empty() && !request.zoom.empty()) by.emplace_back("function");
  if (by.empty() && breakdown.loads) by = {"level", "address"};
  // By code, waits would only say that they happen in the kernel.
  if (by.empty() && filter.for_people && sort_ != "total") breakdown.waits_by = usual_keys_for_waits();
  if (by.empty() && !usual_key_.empty()) by = {usual_key_};

  Keys keys = keys_named(by);
  for (const Key* key : keys_of(request.selection.filter)) keys.push_back(key);
  for (const Key* key : keys) {
    if (origin_ == Origin::url && (key->fields & kLineField) != 0 && is_of_samples(*key)) {
      throw UsageError(fmt::format("{} needs source lines, which are not read for a URL", key->name),
                       "use pmcctl on the host");
    }
  }
  const bool of_loads = population_for(fields_of(keys), breakdown.loads) == Population::loads;
  request.selection.filter.bucket = breakdown.bucket = bucket_.value_or(of_loads ? 1 : breakdown.bucket);
  request.selection.filter.step = breakdown.step;
  breakdown.limit = limit_.value_or(for_text ? kScreenful : 0);
  breakdown.totals = sort_ == "total" ? Totals::ranked : Totals::beside;
}

StackShape RequestParser::shape_of(const Request& request, const std::vector<std::string>& by) const {
  const Keys keys = keys_named(by);
  if (has_key(keys, "time")) {
    throw UsageError("stacks cannot be told apart by time",
                     fmt::format("choose the range with {} and {}", spelt("since"), spelt("until")));
  }
  if (population_for(fields_of(keys) | fields_of(keys_of(request.selection.filter))) != Population::samples)
    throw UsageError("branches and loads have no stacks", "use those keys with a plain pmcctl report");
  StackShape shape = shape_for(by, request.breakdown.bucket);
  shape.reads_files = origin_ != Origin::url;
  return shape;
}

void RequestParser::finish_tree(Request& request, bool for_text) const {
  const int views = (tree_ ? 1 : 0) + (callers_.empty() ? 0 : 1) + (callees_.empty() ? 0 : 1);
  const std::string names = fmt::format("{0}tree, {0}callers", spelt(""));
  if (views > 1)
    throw UsageError(names + " and " + spelt("callees") + " are three reports", "give one of them");
  if (views == 0) {
    if (depth_)
      throw UsageError("a table has no " + spelt("depth"), "add " + names + " or " + spelt("callees"));
    return;
  }
  if (sort_ == "self")
    throw UsageError("a tree is always ranked by total", "leave " + spelt("sort") + " out");
  const Breakdown& typed = typed_.breakdown;
  if (typed.loads) throw UsageError("loads have no stacks", "leave out " + spelt("memory") + ", or the tree");
  request.tree = CallQuery{.view = tree_              ? CallView::tree
                                   : callers_.empty() ? CallView::callees
                                                      : CallView::callers,
                           .function = callers_ + callees_,
                           .shape = shape_of(request, typed.step == 0 ? typed.by : request.breakdown.by),
                           .depth = depth_.value_or(SIZE_MAX),
                           .least_share = !limit_ && for_text ? kLeastShareAsText : 0,
                           .limit = limit_.value_or(0)};
}

void RequestParser::finish_explain(Request& request, bool for_text) const {
  constexpr std::size_t kRowsAsText = 10;
  constexpr std::size_t kRows = 100;
  std::vector<std::string>& named = request.selection.filter.events;
  if (!named.empty() && std::ranges::none_of(named, events::topdown::is_auxiliary))
    throw UsageError("explain chooses its own events", "leave out " + spelt("event"));
  const std::string mode(named.empty() ? "" : events::topdown::without_mode(named.back()).mode);
  named.assign(mode.empty() ? 0 : 1, "*" + mode);
  request.breakdown.limit = limit_.value_or(for_text ? kRowsAsText : kRows);
  request.shape.reads_files = origin_ != Origin::url;
}

/// Within one store, a side with an open end stops where the other begins.
void RequestParser::finish_base(Request& request) const {
  Selection& now = request.selection;
  Selection& base = request.base.emplace(base_);
  base.filter = now.filter;
  base.filter.patterns.erase("time");  // As the rest of the range, it is the new side's.
  if (!base_build_.empty()) base.filter.patterns["build"] = {base_build_};
  base.debug_dirs = now.debug_dirs;
  base.names = {spelt("base-since"), spelt("base-until")};
  if (!base.dirs.empty() && base.dirs != now.dirs) return;
  base.dirs = now.dirs;
  if (base.run.empty() && base.until.empty()) {
    base.until = now.since;
    base.names.until = now.names.since;
  }
  if (!now.has_range()) {
    now.since = base.until;
    now.names.since = base.names.until;
  }
  if (!base.run.empty() && !now.has_range()) now.run = "last";
  if (base_.dirs.empty() && !base.has_range() && base_build_.empty()) {
    throw UsageError("there is nothing to compare with",
                     fmt::format("give {0}base-dir, {0}base-run, {0}base-since or {0}since", spelt("")));
  }
}

}  // namespace pmc::query
