// SPDX-License-Identifier: GPL-2.0-or-later
// Which code gets one row, in comparisons and in reports.
#include <random>

#include "query/compare/comparison.h"
#include "query/compare/matching.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

struct Placed {
  std::string function;
  std::uint64_t count = 0;
  std::string build = "aa11";
  std::uint64_t start = 0;  ///< 0 for one that follows from its name.
  std::uint64_t size = 64;
  std::string path = "/bin/app";  ///< Or "[jit]".
};

Window placed_window(const std::vector<Placed>& all) {
  std::vector<Samples> samples;
  samples.reserve(all.size());
  for (const Placed& each : all)
    samples.push_back(
        {each.function, each.count, 1000, "cycles", each.path.substr(each.path.rfind('/') + 1), each.build});
  Window window = window_of(kMidnight, samples);
  for (std::size_t i = 0; i < all.size(); ++i) {
    window.modules[i].path = all[i].path;
    if (all[i].path == "[jit]") window.modules[i].kind = ModuleKind::jit;
    window.functions[i].size = all[i].size;
    if (all[i].start != 0) window.frames[i].offset = window.functions[i].start = all[i].start;
  }
  return window;
}

using Pairs = std::map<std::string, std::pair<int, int>>;

Pairs paired(const std::vector<Placed>& base, const std::vector<Placed>& now, const char* key = "function") {
  const TempDir first;
  const TempDir second;
  record(first.path(), {placed_window(base)});
  record(second.path(), {placed_window(now)});
  query::History before({{first.path()}}, kMidnight);
  query::History after({{second.path()}}, kMidnight);
  const query::Comparison result = query::compare(before, after, {.by = {key}});
  Pairs rows;
  for (const query::RowChange& row : result.events.at(0).rows)
    rows[joined(row.labels)] = {row.base_amount.samples, row.amount.samples};
  return rows;
}

}  // namespace

TEST_CASE("a lasting name lacks only what a compiler or a runtime made up") {
  for (const char* name :
       {"main.part.weigh", "main.isra.Run", "main.init.0", "solve._omp_fn.1", "f(int) [clone ._omp_fn.0]",
        "f() [clone .resume]", "f.avx2", "net/http.(*conn).serve", "a/1234567.b", ".cold", "operator[]"})
    CHECK(query::stable_name(name) == name);
  CHECK(query::stable_name("f.isra.0.constprop.12.cold") == "f");
  CHECK(query::stable_name("f(int) [clone ._omp_fn.1] [clone .cold]") == "f(int) [clone ._omp_fn.1]");
  CHECK(query::untagged_name("f.lto_priv.3.part.0") == "f.part.0");
  CHECK(query::untagged_name("f(int) [clone .llvm.8123]") == "f(int)");
  CHECK(query::untagged_name("void A$$Lambda$7/1831932724.run()") == "void A$$Lambda$7.run()");
  CHECK(query::stable_name("LA$$Lambda$7.0x0000000800c00a08;run()V") == "LA$$Lambda$;run()V");
  CHECK(query::stable_name("LambdaForm$MH/0x00007f8e44000400.invoke") == "LambdaForm$MH.invoke");
}

TEST_CASE("stripping any text leaves a part of it, and tags never tell lasting names apart") {
  std::mt19937 random(3);  // NOLINT(cert-msc*)
  const std::vector<std::string> pieces{".",  "/",  "]", " [clone ",  ".cold",    ".isra", ".llvm",
                                        ".0", "0x", "f", "$$Lambda$", "12345678", "::h"};
  for (int trial = 0; trial < 5000; ++trial) {
    std::string name = "g";
    for (auto left = random() % 8; left > 0; --left) name += pieces[random() % pieces.size()];
    CAPTURE(name);
    REQUIRE(query::stable_name(name).size() <= query::untagged_name(name).size());
    REQUIRE(query::stable_name(name + ".llvm.77") == query::stable_name(name));
  }
}

TEST_CASE("functions that are named alike keep their rows, in one build or two") {
  const std::string build = GENERATE("aa11", "bb22");
  const auto [one, other] =
      GENERATE(table<std::string, std::string>({{"main.part.weigh", "main.part.price"},
                                                {"solve() [clone ._omp_fn.0]", "solve() [clone ._omp_fn.1]"},
                                                {"f.constprop.0", "f.constprop.1"},
                                                {"f", "f.cold"}}));
  CHECK(paired({{one, 20}, {other, 80}}, {{one, 80, build}, {other, 20, build}}) ==
        Pairs{{"app " + one, {20, 80}}, {"app " + other, {80, 20}}});
}

TEST_CASE("a function that a rebuild has cut up in another way is compared as a whole") {
  CHECK(paired({{"f", 100}}, {{"f", 10, "bb22"}, {"f.part.0", 90, "bb22"}}) == Pairs{{"app f", {100, 100}}});
  CHECK(paired({{"f.isra.0", 50}, {"f.isra.1", 50}}, {{"f.isra.1", 50, "bb22"}, {"f.isra.2", 50, "bb22"}}) ==
        Pairs{{"app f", {100, 100}}});
}

TEST_CASE("static functions of one name are told apart by place, and across builds by size or order") {
  const std::vector<Placed> base{{"step", 20, "aa11", 0x100, 32}, {"step", 80, "aa11", 0x200, 48}};
  CHECK(paired(base, {{"step", 80, "aa11", 0x100, 32}}) ==
        Pairs{{"app step [0x100]", {20, 80}}, {"app step [0x200]", {80, 0}}});
  CHECK(paired(base, {{"step", 20, "bb22", 0x300, 48}, {"step", 80, "bb22", 0x400, 32}}) ==
        Pairs{{"app step [0x400]", {20, 80}}, {"app step [0x300]", {80, 20}}});
  CHECK(paired(base, {{"step", 80, "bb22", 0x300, 40}, {"step", 20, "bb22", 0x400, 56}}, "address") ==
        Pairs{{"app step [0x300]+0x0", {20, 80}}, {"app step [0x400]+0x0", {80, 20}}});
  CHECK(paired(base, {{"step", 99, "bb22", 0x300, 40}}) == Pairs{{"app step", {100, 99}}});
}

TEST_CASE("Java's lambdas pair across runs, and stay apart from each other") {
  const auto jit = [](const std::string& name, std::uint64_t count, const char* process,
                      std::uint64_t start = 0) { return Placed{name, count, process, start, 64, "[jit]"}; };
  CHECK(paired({jit("A$$Lambda$1/0x00007f8e44000a08.get()", 50, "p1"), jit("A.main()", 5, "p1", 0x100),
                jit("A.main()", 6, "p1", 0x200)},
               {jit("A$$Lambda$2/0x00007fce38000c10.get()", 60, "p2"), jit("A.main()", 7, "p2")}) ==
        Pairs{{"[jit] A$$Lambda$.get()", {50, 60}}, {"[jit] A.main()", {11, 7}}});
  CHECK(paired({jit("A$$Lambda/0x00007f0000000a08.get()", 20, "p1"),
                jit("A$$Lambda/0x00007f0000000c10.get()", 80, "p1")},
               {jit("A$$Lambda/0x00007e0000000a08.get()", 80, "p2"),
                jit("A$$Lambda/0x00007e0000000c10.get()", 20, "p2")}) ==
        Pairs{{"[jit] A$$Lambda/0x00007e0000000a08.get()", {20, 80}},
              {"[jit] A$$Lambda/0x00007e0000000c10.get()", {80, 20}}});
}

TEST_CASE("in one build, only a place or a generated class can change its name") {
  CHECK(paired({{"f.isra.0", 5, "aa11", 0x100}}, {{"f", 6, "aa11", 0x100}}) == Pairs{{"app f", {5, 6}}});
  CHECK(paired({{"f.isra.0", 5, "aa11", 0x100}}, {{"f", 6, "aa11", 0x200}}) ==
        Pairs{{"app f.isra.0", {5, 0}}, {"app f", {0, 6}}});
  CHECK(paired({{"A$$Lambda/0x00007f0000000a08.get()", 5, "p1", 0, 64, "[jit]"}},
               {{"A$$Lambda/0x00007f0000000c10.get()", 6, "p1", 0, 64, "[jit]"}}) ==
        Pairs{{"[jit] A$$Lambda.get()", {5, 6}}});
}

TEST_CASE("files of one name are paired by build, by path, or by what they run") {
  const auto file = [](const char* path, const char* build, std::uint64_t count,
                       const char* function = "main") { return Placed{function, count, build, 0, 64, path}; };
  const std::vector<Placed> base{file("/old/a/app", "a1", 20, "f"), file("/old/b/app", "b1", 80, "g")};
  CHECK(paired(base, {file("/x/app", "a1", 80), file("/y/app", "b1", 20)}, "module") ==
        Pairs{{"/x/app", {20, 80}}, {"/y/app", {80, 20}}});
  CHECK(paired(base, {file("/old/a/app", "a2", 80), file("/old/b/app", "b2", 20)}, "module") ==
        Pairs{{"/old/a/app", {20, 80}}, {"/old/b/app", {80, 20}}});
  CHECK(paired(base, {file("/new/a/app", "a2", 80), file("/new/b/app", "b2", 20)}, "module") ==
        Pairs{{"/new/a/app", {20, 80}}, {"/new/b/app", {80, 20}}});
  CHECK(paired(base, {file("/y/app", "a2", 80, "f"), file("/x/app", "b2", 20, "g")}, "module") ==
        Pairs{{"/y/app", {20, 80}}, {"/x/app", {80, 20}}});
  // A release that takes over, and two containers that have one path.
  CHECK(paired({file("/v1/app", "a1", 100)}, {file("/v1/app", "a1", 5), file("/v2/app", "a2", 95)},
               "module") == Pairs{{"app", {100, 100}}});
  CHECK(paired({file("/app", "a1", 20), file("/app", "b1", 80)},
               {file("/app", "a1", 80), file("/app", "b1", 20)},
               "module") == Pairs{{"app@a1", {20, 80}}, {"app@b1", {80, 20}}});
}

TEST_CASE("renamed files are paired where only one fits") {
  CHECK(paired({{"main", 9, "a1", 0, 64, "/one"}, {"main", 9, "b1", 0, 64, "/two"}},
               {{"main", 9, "c1", 0, 64, "/three"}},
               "module") == Pairs{{"one", {9, 0}}, {"two", {9, 0}}, {"three", {0, 9}}});
  std::vector<Placed> base;
  std::vector<Placed> now;
  Pairs expected;
  for (int index = 1; index <= 40; ++index) {
    const std::string number = std::to_string(index);
    for (const std::string& function : {std::string("main"), "case_" + number}) {
      base.push_back({function, static_cast<std::uint64_t>(index), "a" + number, 0, 64, "/old-" + number});
      now.push_back({function, static_cast<std::uint64_t>(index), "b" + number, 0, 64, "/new-" + number});
    }
    expected["new-" + number] = {2 * index, 2 * index};
  }
  CHECK(paired(base, now, "module") == expected);
}

TEST_CASE("a report keeps one build's namesakes apart, and joins a function's builds") {
  const TempDir dir;
  record(dir.path(), {placed_window({{"step", 20, "aa11", 0x100},
                                     {"step", 80, "aa11", 0x200},
                                     {"main", 3, "aa11", 0x300},
                                     {"main", 4, "bb22", 0x340},
                                     {"hot", 1, "p1", 0x100, 64, "[jit]"},
                                     {"hot", 1, "p1", 0x200, 64, "[jit]"}})});
  CHECK(samples_of(profile_by(dir.path(), {"function"})) ==
        Sums{{"app step [0x100]", 20}, {"app step [0x200]", 80}, {"app main", 7}, {"[jit] hot", 2}});
  CHECK(samples_of(profile_by(dir.path(), {"address"}))["app step [0x200]+0x0"] == 80);
  CHECK(samples_of(
            profile_of({.dirs = {dir.path()}, .filter = {.patterns = {{"function", {"step [0x200]"}}}}})) ==
        Sums{{"app", 80}});
}

}  // namespace made_up
