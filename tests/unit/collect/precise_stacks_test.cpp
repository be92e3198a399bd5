// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/precise_stacks.h"

#include <algorithm>

#include "unit/catch.h"

namespace pmc::collect {
namespace {

using FrameNames = std::vector<std::string>;

/// Each frame is another instruction of its function. "?" has no size, and "py" is interpreted.
std::uint32_t add_named_frame(Window& window, const std::string& name) {
  auto function = std::ranges::find(window.functions, name, &Function::name);
  if (function == window.functions.end())
    function = window.functions.insert(function, {name == "py" ? 1U : 0U, 0, name == "?" ? 0U : 64U, name});
  window.frames.push_back(
      {static_cast<std::uint32_t>(function - window.functions.begin()), window.frames.size()});
  return window.frames.size() - 1;
}

/// The callers that a sample and its load end up with, and "..." if they are truncated.
FrameNames joined_callers(const std::string& sampled, const FrameNames& later, bool precise = true,
                          bool truncated = false) {
  Window window{.events = {{.kind = {.precise = precise}}, {.kind = {.precise = true}}},
                .modules = {{ModuleKind::file, "a", "python3.11", "/usr/bin/python3.11"},
                            {ModuleKind::interpreted, "b", "[python]"}},
                .stacks = {{.truncated = truncated}}};
  for (const std::string& name : later) window.stacks[0].frames.push_back(add_named_frame(window, name));
  window.counts = {{{.frame = add_named_frame(window, sampled), .stack = 0}, 1, 1}};
  window.operations = {{window.counts[0], Outcome::l1}};
  join_precise_stacks(window);
  REQUIRE(window.operations[0].count.key == window.counts[0].key);
  const Stack& stack = window.stacks.at(window.counts[0].key.stack);
  FrameNames names;
  for (const std::uint32_t frame : stack.frames)
    names.push_back(window.functions[window.frames[frame].function].name);
  if (stack.truncated) names.emplace_back("...");
  return names;
}

}  // namespace

TEST_CASE("a precise sample gets the callers of its function, if that is still near the top of the stack") {
  CHECK(joined_callers("f", {"f", "g", "main"}) == FrameNames{"g", "main"});
  CHECK(joined_callers("f", {"f", "g"}, true, true) == FrameNames{"g", "..."});
  CHECK(joined_callers("f", {"d", "c", "b", "a", "f", "main"}) == FrameNames{"main"});
  CHECK(joined_callers("f", {"e", "d", "c", "b", "a", "f", "main"}) == FrameNames{"..."});
  CHECK(joined_callers("returned", {"g", "main"}) == FrameNames{"..."});
  CHECK(joined_callers("f", {}) == FrameNames{"..."});
  CHECK(joined_callers("?", {"?", "main"}) == FrameNames{"..."});
  CHECK(joined_callers("f", {"g", "main"}, false) == FrameNames{"g", "main"});
}

TEST_CASE("a precise sample in an interpreter keeps the code that it was running") {
  constexpr const char* kLoop = "_PyEval_EvalFrameDefault";
  CHECK(joined_callers(kLoop, {"PyLong_FromLong", "py", "py", kLoop, "main"}) ==
        FrameNames{"py", "py", "main"});
  CHECK(joined_callers(kLoop, {"py", "a", kLoop, "main"}) == FrameNames{"main"});
}

}  // namespace pmc::collect
