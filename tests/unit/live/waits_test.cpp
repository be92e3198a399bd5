// SPDX-License-Identifier: GPL-2.0-or-later
// How `top` shows waits.
#include "pmcctl/top/view.h"
#include "store/memory_scan.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

using Catch::Matchers::Matches;

top::View view_of(const std::vector<Samples>& samples) {
  const auto scan = std::make_shared<store::MemoryScan>();
  scan->add(run_at(kMidnight), window_of(kMidnight, samples, kSecond));
  query::History history({.filter = {.for_people = true}}, kMidnight + kMinute, scan);
  top::View view({});
  view.show(top::take_snapshot(history));
  return view;
}

std::string line_of(top::View& view, std::size_t line) {
  return view.draw({80, 12}).at(line).text;
}

}  // namespace

TEST_CASE("top opens on waits by reason, with stalls first and idle threads last") {
  top::View view =
      view_of({{.count = 4, .event = "cpu-clock"},
               {.count = 9, .event = "off-cpu", .flags = with_wait(0, Wait::lock)},
               {.function = "io_schedule",
                .event = "off-cpu",
                .process = "db",
                .pid = 200,
                .flags = with_wait(0, Wait::disk)},
               {.count = 500, .event = "off-cpu", .flags = with_wait(kIdleThread, Wait::sleep)}});
  CHECK(line_of(view, 1) == "By wait");
  CHECK_THAT(line_of(view, 4), Matches("disk +db +0.0% +10.0%"));
  CHECK_THAT(line_of(view, 5), Matches("lock +app +0.0% +90.0%"));
  CHECK_THAT(line_of(view, 6), Matches("running +app +100.0% +0.0%"));
  CHECK_THAT(line_of(view, 7), Matches(R"(\[idle threads\] +500.0 k/s)"));
  CHECK_THAT(line_of(view, 10), Matches(".*500 hits.*--all-waits.*"));
  view.press({top::Key::Kind::end});
  view.press({top::Key::Kind::enter});
  CHECK(line_of(view, 1) == "By wait");
  view.press({top::Key::Kind::home});
  view.press({top::Key::Kind::enter});
  CHECK_THAT(line_of(view, 4), Matches("io_schedule .*10.0%"));
}

TEST_CASE("top has no rows by wait without off-cpu") {
  top::View view = view_of({{.event = "cpu-clock"}});
  for (int tab = 0; tab < 4; ++tab) view.press({top::Key::Kind::tab});
  CHECK(line_of(view, 1) == "By module");
}

}  // namespace made_up
