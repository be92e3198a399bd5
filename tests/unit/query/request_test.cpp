// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/model/wait.h"
#include "query/matcher.h"
#include "query/request_parser.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

using Parameters = std::multimap<std::string, std::string>;
using Origin = query::RequestParser::Origin;

query::Request parsed(
    const Parameters& parameters, Origin origin = Origin::url,
    void (query::RequestParser::*declare)(cli::Command&) = &query::RequestParser::declare_report) {
  cli::Description description;
  cli::Command command(description);
  query::RequestParser parser(origin);
  (parser.*declare)(command);
  cli::read_url_parameters(description, parameters);
  return parser.finish();
}

std::string refusal(const Parameters& parameters, Origin origin = Origin::url) {
  return message_of<UsageError>([&] { parsed(parameters, origin); });
}

}  // namespace

TEST_CASE("a URL can ask a report's whole question") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{.function = "leaf", .count = 5, .cpu = 2, .callers = {"main"}},
                                            {.function = "main", .count = 1, .cpu = 3},
                                            {.function = "other", .count = 9}})});
  const auto report = [&](const Parameters& parameters) {
    query::Request request = parsed(parameters);
    request.selection.dirs = {dir.path()};
    return query::make_report(request, kMidnight + kMinute);
  };
  CHECK(samples_of(report({{"by", "function"}, {"since", "1h"}, {"limit", "1"}})) == Sums{{"app other", 9}});
  CHECK(samples_of(report({{"zoom", "app"}, {"cpu", "1-3"}, {"sort", "total"}, {"limit", "1"}})) ==
        Sums{{"app main", 1}});
  for (const char* key : {"module", "address"})
    CHECK(report({{"address", "leaf+0x0"}, {"by", key}}).overview.warnings ==
          std::vector<std::string>{query::kSkidWarning});
  const query::Profile callers = report({{"callers", "leaf"}, {"depth", "1"}});
  REQUIRE(callers.rows.size() == 2);
  CHECK(query::label_text(callers.rows[1].labels[query::kFunctionLabel]) == "main");
  CHECK(message_of<Error>([&] {
          report({{"zoom", "ap"}});
        }) == "no module 'ap' has samples here; did you mean app?");
}

TEST_CASE("every key but time and run is a parameter that filters") {
  const Parameters values{{"pid", "1"},        {"tid", "1"},         {"cpu", "1"},         {"mode", "user"},
                          {"context", "task"}, {"interrupts", "on"}, {"preemption", "on"}, {"wait", "lock"}};
  for (const std::string& key : query::parse_list(query::key_list())) {
    if (key == "time" || key == "run") continue;
    const std::string value = values.contains(key) ? values.find(key)->second : "x+0x0";
    CHECK(query::describe(parsed({{key, value}}, Origin::flags).selection.filter) ==
          "--" + key + " " + value);
  }
}

TEST_CASE("every mode, context and reason for waiting can be chosen") {
  for (const char* mode : kModeNames) CHECK_NOTHROW(parsed({{"mode", mode}}));
  for (const char* context : kContextNames) CHECK_NOTHROW(parsed({{"context", context}}));
  for (const char* wait : kWaitNames) CHECK_NOTHROW(parsed({{"wait", wait}}));
}

TEST_CASE("lists are split, but not within an event") {
  const query::Filter filter =
      parsed({{"event", "cpu/event=1,umask=2/, cycles"}, {"tid", "0x10, 1k"}, {"tid", "3"}}).selection.filter;
  CHECK(filter.events == std::vector<std::string>{"cpu/event=1,umask=2/", "cycles"});
  CHECK(query::describe(filter) == "--tid 16 --tid 1000 --tid 3");
}

TEST_CASE("a URL names no folder, and has no program's file opened") {
  for (const char* name : {"dir", "debug-dir"})
    CHECK(refusal({{name, "/tmp"}}).starts_with("unknown parameter"));
  CHECK(mentions({message_of<UsageError>([] {
                   parsed({{"base-dir", "/tmp"}}, Origin::url, &query::RequestParser::declare_diff);
                 })},
                 "unknown parameter"));
  for (const char* key : {"line", "inlined", "file"}) {
    CHECK(mentions({refusal({{"by", key}})}, "needs source lines"));
    CHECK(mentions({refusal({{key, "x"}})}, "needs source lines"));
  }
  CHECK_FALSE(parsed({{"tree", ""}}).tree.value().shape.reads_files);
  CHECK(parsed({{"tree", ""}}, Origin::flags).tree.value().shape.reads_files);
}

TEST_CASE("errors name a parameter as the user wrote it") {
  CHECK(refusal({{"depth", "2"}}) == "a table has no depth; add tree, callers or callees");
  CHECK(refusal({{"depth", "2"}}, Origin::flags) ==
        "a table has no --depth; add --tree, --callers or --callees");
  CHECK(refusal({{"mode", "kernal"}}) ==
        "mode: 'kernal' is not one of user|kernel|guest; did you mean kernel?");
  CHECK(refusal({{"from", "03:00"}}).starts_with("from: '03:00' is no address"));
  CHECK(refusal({{"tree", "1"}, {"level", "L2"}}).starts_with("branches and loads have no stacks"));

  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{}})});
  const auto diff_error = [&](const Parameters& parameters, Origin origin) {
    query::Request request = parsed(parameters, origin, &query::RequestParser::declare_diff);
    request.selection.dirs = request.base.value().dirs = {dir.path()};
    return message_of<UsageError>([&] { query::make_diff(request, kMidnight); });
  };
  CHECK(diff_error({{"since", "soon"}}, Origin::url).starts_with("since 'soon'"));
  CHECK(diff_error({{"since", "soon"}}, Origin::flags).starts_with("--since 'soon'"));
  CHECK(diff_error({{"base-until", "soon"}}, Origin::flags).starts_with("--base-until 'soon'"));
}

}  // namespace made_up
