// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/site/routes.h"

#include <sstream>

#include "base/os/clock.h"
#include "base/text/fields.h"
#include "base/text/quantity.h"
#include "present/annotate/request.h"
#include "present/browse/views.h"
#include "present/format.h"
#include "query/request_parser.h"

namespace pmc::web {
namespace {

constexpr std::size_t kUsualTimelineSteps = 240;
constexpr std::size_t kMostTimelineSteps = 2000;
constexpr double kLeastFlameShare = 1.0 / 2000;
constexpr std::size_t kMostFlameNodes = 6000;

/// Reads one request's parameters. A route declares those that it takes, and then calls read().
class Asked : NonCopyable {
 public:
  explicit Asked(const Question& question) : question_(question) {
    command.option("--preview", "SIZE", "",
                   [this](const std::string& size) { preview_ = text::parse_size(size); });
    command.choice("--format", "json", "", [](const std::string& /*only*/) {});
  }

  /// The page's routes show waits as text does, and one event, which `show` names.
  query::Request read_for_page() {
    command.option("--show", "EVENT", "", event);
    query::Request request = read();
    request.set_for_people(true);
    return request;
  }

  query::Request read() {
    cli::read_url_parameters(description_, question_.parameters);
    query::Request request = parser.finish();
    fill(request.selection);
    if (request.base) fill(*request.base);
    return request;
  }

  [[nodiscard]] const Content& content() const { return question_.content; }
  [[nodiscard]] bool has_base() const {
    return std::ranges::any_of(question_.parameters,
                               [](const auto& each) { return each.first.starts_with("base-"); });
  }

 private:
  void fill(query::Selection& selection) const {
    selection.dirs = content().dirs;
    selection.debug_dirs = content().debug_dirs;
    selection.preview_bytes = preview_;
  }

  const Question& question_;
  cli::Description description_{.summary = "the API's manual lists them"};
  std::uint64_t preview_ = 0;

 public:
  cli::Command command{description_};
  query::RequestParser parser{query::RequestParser::Origin::api};
  std::string event;
  const WallTime now = os::wall_now();
};

const present::OutputFormat& json_format() {
  return present::format_named("json");
}

std::string report_route(Asked& asked) {
  asked.parser.declare_report(asked.command);
  return json_format().report(query::make_report(asked.read(), asked.now), {});
}

std::string diff_route(Asked& asked) {
  asked.parser.declare_diff(asked.command);
  const query::Request request = asked.read();
  if (request.fail_above)
    throw UsageError("fail-above only sets an exit status", "use pmcctl diff for a gate");
  return json_format().diff(query::make_diff(request, asked.now), {.limit = request.breakdown.limit});
}

std::string changes_route(Asked& asked) {
  asked.parser.declare_changes(asked.command);
  const query::Request request = asked.read();
  query::History history(request.selection, asked.now);
  const std::uint64_t bytes = request.selection.preview_bytes;
  constexpr std::uint64_t kBytesForOneHit = 8;
  const std::uint64_t hits = bytes == 0 ? query::kHitsForChanges : bytes / kBytesForOneHit;
  return json_format().changes(query::find_changes(history, request.selection, request.breakdown, hits), {});
}

std::string explain_route(Asked& asked) {
  asked.parser.declare_explain(asked.command);
  return json_format().explanation(query::make_explanation(asked.read(), asked.now), {});
}

std::string annotate_route(Asked& asked) {
  present::AnnotationRequest wanted{.source_dirs = asked.content().source_dirs,
                                    .public_sources = asked.content().only_public};
  asked.parser.declare_selection(asked.command);
  asked.command.option("--name", "FUNCTION", "", wanted.function);
  asked.command.option("--start", "OFFSET", "",
                       [&](const std::string& offset) { wanted.start = text::parse_count(offset); });
  asked.command.choice("--syntax", "att|intel", "",
                       [&](const std::string& syntax) { wanted.intel = syntax == "intel"; });
  query::Selection selection = asked.read().selection;
  if (wanted.function.empty()) throw UsageError("no function is named", "add name=FUNCTION");
  return present::annotate(std::move(selection), asked.now, wanted, json_format(), {}).bytes;
}

std::string store_route(Asked& asked) {
  return present::store_view(asked.read().selection, asked.now);
}

std::string builds_route(Asked& asked) {
  asked.parser.declare_selection(asked.command);
  return present::builds_view(asked.read().selection, asked.now);
}

std::string timeline_route(Asked& asked) {
  std::string key = "process";
  std::size_t steps = kUsualTimelineSteps;
  asked.parser.declare_selection(asked.command);
  asked.parser.declare_all_waits(asked.command);
  asked.command.option("--by", "KEY", "", key);
  asked.command.option("--steps", "N", "", [&](const std::string& count) {
    steps = text::parse_count(count);
    if (steps == 0 || steps > kMostTimelineSteps)
      throw UsageError(count + " is out of range", "give 1 to 2000");
  });
  const query::Selection selection = asked.read_for_page().selection;
  return present::timeline_view(selection, asked.now, asked.event, query::filter_key_named(key), steps);
}

std::vector<std::uint32_t> parse_zoom(const std::string& path) {
  std::vector<std::uint32_t> ids;
  std::istringstream parts(path);
  for (std::string part; std::getline(parts, part, '.');) {
    const auto id = text::as_number<std::uint32_t>(part, 36);
    if (!id)
      throw UsageError("'" + part + "' is no frame's ID", "write those in base 36, with dots between them");
    ids.push_back(*id);
  }
  return ids;
}

std::string flame_route(Asked& asked) {
  query::FlameView view{.least_share = kLeastFlameShare, .most_nodes = kMostFlameNodes};
  asked.parser.declare_selection(asked.command);
  asked.parser.declare_stacks(asked.command, "process");
  asked.parser.declare_base(asked.command);
  asked.command.flag("--bottom-up", view.bottom_up, "");
  asked.command.option("--zoom", "PATH", "", [&](const std::string& path) { view.zoom = parse_zoom(path); });
  const query::Request request = asked.read_for_page();
  if (request.breakdown.limit != 0) view.most_nodes = request.breakdown.limit;
  return present::flame_view(request, asked.now, asked.event, view);
}

std::string function_route(Asked& asked) {
  std::string module;
  std::string function;
  asked.parser.declare_selection(asked.command);
  asked.parser.declare_all_waits(asked.command);
  asked.command.option("--name", "FUNCTION", "", function);
  asked.command.option("--in", "MODULE", "", module);
  const query::Request request = asked.read_for_page();
  if (function.empty()) throw UsageError("no function is named", "add name=FUNCTION");
  return present::function_view(request, asked.now, module, function);
}

std::string table_route(Asked& asked) {
  present::TableView view;
  asked.has_base() ? asked.parser.declare_diff(asked.command) : asked.parser.declare_report(asked.command);
  asked.command.option("--order", "COLUMN", "", view.order);
  asked.command.flag("--ascending", view.ascending, "");
  asked.command.option("--search", "TEXT", "", view.search);
  const query::Request request = asked.read_for_page();
  if (request.tree) throw UsageError("a table has no tree", "ask /api/report for one");
  return present::table_view(request, asked.now, asked.event, view);
}

struct Route {
  std::string_view name;
  std::string (*answer)(Asked&);
};

constexpr auto kRoutes = std::to_array<Route>({
    {"report", report_route},
    {"diff", diff_route},
    {"changes", changes_route},
    {"explain", explain_route},
    {"annotate", annotate_route},
    {"store", store_route},
    {"builds", builds_route},
    {"timeline", timeline_route},
    {"flame", flame_route},
    {"function", function_route},
    {"table", table_route},
});

// A question's words are pairs. The first letter of a name says what kind of thing follows it.
enum Tag : char {
  kDirTag = 'd',
  kDebugTag = 'g',
  kSourceTag = 's',
  kPublicTag = 'o',
  kRouteTag = 'r',
  kParameterTag = 'p'
};

Question question_in(const query::Words& words) {
  Question question;
  for (std::size_t at = 0; at + 1 < words.size(); at += 2) {
    const std::string& value = words[at + 1];
    const char tag = words[at].at(0);
    if (tag == kDirTag) question.content.dirs.push_back(value);
    if (tag == kDebugTag) question.content.debug_dirs.push_back(value);
    if (tag == kSourceTag) question.content.source_dirs.push_back(value);
    if (tag == kPublicTag) question.content.only_public = true;
    if (tag == kRouteTag) question.route = value;
    if (tag == kParameterTag) question.parameters.emplace(words[at].substr(1), value);
  }
  return question;
}

query::Words answer_question(const query::Words& words) {
  const Question question = question_in(words);
  query::choose_readable_code(question.content.only_public);
  try {
    Asked asked(question);
    return {"200", std::ranges::find(kRoutes, question.route, &Route::name)->answer(asked)};
  } catch (const UsageError& error) {
    return {"400", present::error_view(error.what())};
  } catch (const Error& error) {
    return {"422", present::error_view(error.what())};
  }
}

}  // namespace

std::vector<std::string> route_names() {
  std::vector<std::string> names;
  names.reserve(kRoutes.size());
  for (const Route& route : kRoutes) names.emplace_back(route.name);
  return names;
}

query::Words words_of(const Question& question) {
  query::Words words;
  const auto add = [&](Tag tag, const std::string& value, const std::string& name = "") {
    words.insert(words.end(), {static_cast<char>(tag) + name, value});
  };
  for (const std::string& dir : question.content.dirs) add(kDirTag, dir);
  for (const std::string& dir : question.content.debug_dirs) add(kDebugTag, dir);
  for (const std::string& dir : question.content.source_dirs) add(kSourceTag, dir);
  if (question.content.only_public) add(kPublicTag, "");
  add(kRouteTag, question.route);
  for (const auto& [name, value] : question.parameters) add(kParameterTag, value, name);
  return words;
}

void answer_if_query_process(int argc, char** argv) {
  query::act_as_query_process({argv, static_cast<std::size_t>(argc)}, answer_question);
}

}  // namespace pmc::web
