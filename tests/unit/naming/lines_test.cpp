// SPDX-License-Identifier: GPL-2.0-or-later
// Source lines and late names, as a query gets them.
#include "base/text/hex.h"
#include "query/code_cache.h"
#include "unit/naming/program.h"

namespace pmc::testing {
namespace {

/// As `addr2line -fis` writes it: each function and its line, innermost first.
std::string as_addr2line(const lines::SourceLocation& location, const std::string& outermost) {
  std::string text;
  const lines::Line* line = &location.line;
  for (auto call = location.inlined.rbegin(); call != location.inlined.rend(); line = &call++->called_at)
    text += call->function + "\n" + line->brief() + "\n";
  return text + outermost + "\n" + line->brief();
}

}  // namespace

TEST_CASE("each byte of a function has the lines that addr2line gives") {
  const Program program;
  if (GENERATE(false, true)) {
    program.strip();
    program.install_debug_file();
  }
  const Module module = program.module();
  const Symbol first = symbol("first");
  query::CodeCache cache({program.folder});
  std::string ours;
  std::string addresses;
  for (std::uint64_t at = 0; at < first.size; ++at) {
    ours += (at == 0 ? "" : "\n") + as_addr2line(cache.at(module, first.offset + at), "first");
    addresses += fmt::format(" {:x}", first.address + at);
  }
  CHECK(ours == output_of("addr2line -fis -e " NAMED_PROGRAM + addresses + " | sed 's/ (disc.*//'"));
  CHECK(ours.find("store\nnamed_program.c:6\nfirst\nnamed_program.c:10") != std::string::npos);
  CHECK(cache.problems().empty());
}

TEST_CASE("modules without lines are explained, those whose build is gone first") {
  const Program program;
  program.strip();
  const Module stripped = program.module();
  const Module gone{ModuleKind::file, "build-id:0123456789", "gone", program.folder + "/gone"};
  const Module kernel{ModuleKind::kernel, "kernel:6.1", "[kernel]"};
  query::CodeCache cache({});
  for (const Module* module : {&stripped, &gone, &kernel})
    CHECK(!cache.at(*module, symbol("first").offset).line.known());
  const std::vector<std::string> problems = cache.problems();
  REQUIRE(problems.size() == 3);
  CHECK(problems[0].starts_with("no source lines: " + gone.path + " cannot be read; "));
  CHECK(problems[1].starts_with("no source lines: app has no DWARF; "));
  CHECK(problems[2].starts_with("code that is in no file"));
}

TEST_CASE("an interpreted frame's offset is its line") {
  const Module module{ModuleKind::interpreted, "python:1", "[python]", "/srv/shop/cart.py"};
  query::CodeCache cache({});
  CHECK(cache.at(module, 12).line == lines::Line{"/srv/shop/cart.py", 12, "shop/cart.py"});
  CHECK(!cache.at(module, 0).line.known());
  CHECK(cache.problems().empty());
}

TEST_CASE("the facts about a source file hold its declarations") {
  const Program program;
  code::Symbolizer symbolizer({});
  const code::TableId id = symbolizer.open_lines(program.module()).id;
  const std::uint64_t offset = symbol("second").offset;
  const std::string path = symbolizer.locate(id, {&offset, 1}).at(0).line.file;
  CHECK(std::filesystem::equivalent(path, TESTS_DIR "/unit/naming/named_program.c"));
  const lines::SourceFacts facts = symbolizer.source_facts(id, offset, path);
  if (facts.md5.empty()) {
    CHECK(std::ranges::any_of(facts.declarations, [](const lines::Declaration& each) {
      return each.name == "second" && each.line == 14 && each.function;
    }));
  } else {
    CHECK(text::to_hex(facts.md5) == output_of("md5sum " + path).substr(0, 32));
  }
}

TEST_CASE("a debug file that was installed later names stored code, even without the program") {
  const Program program;
  program.strip();
  Module module = program.module();
  const Symbol first = symbol("first");
  Function stored{3, first.offset + 2, 1, fmt::format("app+{:#x}", first.address + 2), false};
  CHECK(query::CodeCache({program.folder}).with_late_name(module, stored) == stored);

  program.install_debug_file();
  if (GENERATE(false, true)) std::filesystem::remove(program.path);
  query::CodeCache cache({program.folder});
  CHECK(cache.with_late_name(module, stored) == Function{3, first.offset, first.size, "first"});
  stored.size = first.size;  // Now it reaches into the next function.
  CHECK(cache.with_late_name(module, stored) == stored);
}

}  // namespace pmc::testing
