// SPDX-License-Identifier: GPL-2.0-or-later
// Real programs, stopped at many points and unwound both by us and by libdw.
#include <glob.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "unit/catch.h"
#include "unit/unwind/tracee.h"

namespace {

std::string first_match(const char* pattern) {
  glob_t found{};
  REQUIRE(glob(pattern, 0, nullptr, &found) == 0);
  std::string path = found.gl_pathv[0];
  globfree(&found);
  return path;
}

struct Points {
  std::set<std::vector<uint64_t>> compared;
  int sampled = 0;
  int whole = 0;
  size_t frames = 0;
  size_t short_steps = 0;
};

void sample_one_run(const std::vector<std::string>& command, size_t wanted, Points& points) {
  Tracee tracee(command);
  while (points.compared.size() < wanted && tracee.run_for(300) != 0) {
    tracee.read_mappings();
    const Unwound ours = tracee.unwind();
    const std::vector<uint64_t> theirs = tracee.unwind_with_libdw();
    if (!theirs.empty()) {
      REQUIRE(ours.frames == theirs);
      // On a busy machine, it may not have run at all since the last stop.
      if (!points.compared.insert(theirs).second) continue;
    }
    points.sampled++;
    points.frames += ours.frames.size();
    points.short_steps += ours.short_steps;
    points.whole += ours.end == PMCS_END_WHOLE;
  }
}

}  // namespace

TEST_CASE("frames agree with libdw's at 1200 distinct points in Debian's programs") {
  const std::string compiler = first_match("/usr/lib*/gcc/*/*/cc1plus");
  const auto command = GENERATE_COPY(values<std::vector<std::string>>({
      {"/usr/bin/sqlite3", ":memory:",
       "create table t(a, b); create index i on t(b);"
       "with recursive n(x) as (select 1 union all select x + 1 from n limit 300000)"
       "insert into t select x, printf('%g', random() / 3.0) from n"},
      {"/usr/bin/xz", "-T1", "-c", compiler},
      {"/usr/bin/python3", "-c",
       "import argparse, ast, decimal; ast.dump(ast.parse(open(argparse.__file__).read()))"},
      {compiler, "-quiet", "-w", "-O2", "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE", "-o", "-",
       first_match("/usr/include/c++/*/regex")},
  }));
  CAPTURE(command[0]);
  constexpr size_t kPointsEach = 300;
  Points points;
  for (int run = 0; run < 200 && points.compared.size() < kPointsEach; run++)
    sample_one_run(command, kPointsEach, points);
  CHECK(points.compared.size() == kPointsEach);
  // Under one point in 1000 lies in code without unwind data. At that rate, four programs fail this once in 5
  // million runs.
  CHECK(points.whole >= 0.98 * points.sampled);
  // Nearly every frame of compiled code has a short rule.
  CHECK(points.short_steps >= 0.9 * points.frames);
}

TEST_CASE("every instruction of a tour through odd frames unwinds to the entry point") {
  const std::string program = GENERATE("frames-plain", "frames-debug");
  Tracee tracee({PROGRAMS_DIR "/" + program, "tour"});
  REQUIRE(tracee.run() == SIGSTOP);
  tracee.read_mappings();
  const std::vector<uint64_t> first = tracee.unwind().frames;
  REQUIRE(tracee.name_of(first.back()) == "_start");
  const auto main = std::ranges::find_if(first, [&](uint64_t at) { return tracee.name_of(at) == "main"; });
  const std::vector<uint64_t> from_main(main, first.end());
  REQUIRE(from_main.size() == 4);

  std::set<std::string> calls;
  for (int signal = tracee.step(); signal != SIGSTOP; signal = tracee.step()) {
    REQUIRE(signal != 0);
    const Unwound ours = tracee.unwind();
    std::string names;
    for (const uint64_t frame : ours.frames) names += tracee.name_of(frame) + " < ";
    CAPTURE(names, ours.frames[0]);
    REQUIRE(ours.end == PMCS_END_WHOLE);
    REQUIRE(names.find("tour < main < ") != std::string::npos);
    REQUIRE(std::equal(from_main.rbegin(), from_main.rend(), ours.frames.rbegin()));
    const std::vector<uint64_t> theirs = tracee.unwind_with_libdw();
    if (!theirs.empty()) REQUIRE(ours.frames == theirs);
    calls.insert(names);
  }

  // Stubs have no symbol, and the loader binds each function at its first call.
  const std::string loader = "ld-linux-x86-64.so.2 < ";
  for (const std::string& wanted : std::vector<std::string>{
           "[vdso", "_init < tour", "_fini < tour", "spin < realigned < tour",
           loader + loader + "signalled < tour", "spin < handler < libc.so.6 < libc.so.6 < signalled < tour",
           "descend < descend < descend < tour"}) {
    CAPTURE(wanted);
    CHECK(std::ranges::any_of(calls, [&](const std::string& names) { return names.starts_with(wanted); }));
  }
}

TEST_CASE("the dynamic loader's own frames end at its entry point") {
  Tracee tracee({PROGRAMS_DIR "/frames-plain"});
  const uint64_t entry = tracee.unwind().frames.at(0);
  size_t deepest = 0;
  for (int i = 0; i < 300; i++, tracee.step()) {
    const Unwound ours = tracee.unwind();
    REQUIRE(ours.end == PMCS_END_WHOLE);
    REQUIRE(ours.frames.back() - entry < 8);
    deepest = std::max(deepest, ours.frames.size());
  }
  CHECK(deepest > 1);
}
