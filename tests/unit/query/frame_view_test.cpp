// SPDX-License-Identifier: GPL-2.0-or-later
// Views of stacks that have interpreted frames, through the store and its roll-ups.
#include <random>

#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

using query::FrameView;

/// Functions are letters: capitals are Python's, a to c the interpreter's, and the others an extension's.
bool is_python(char function) {
  return std::isupper(function) != 0;
}
bool is_interpreters(char function) {
  return function >= 'a' && function <= 'c';
}

/// One sample for each stack, whose innermost function comes first.
Window window_with(const std::vector<std::string>& stacks) {
  Window window = window_of(kMidnight, {{}});
  const CountKey key = window.counts.at(0).key;
  window.counts.clear();
  window.modules = {{ModuleKind::interpreted, "python:1", "[python]", "/app.py"},
                    {ModuleKind::file, "build-id:01", "python3.11"},
                    {ModuleKind::file, "build-id:02", "extension.so"}};
  window.functions.clear();
  window.frames.clear();
  for (std::uint32_t letter = 0; letter < 128; ++letter) {
    const auto name = static_cast<char>(letter);
    window.functions.push_back({is_python(name)         ? 0U
                                : is_interpreters(name) ? 1U
                                                        : 2U,
                                10ULL * letter,
                                10,
                                {name}});
    window.frames.push_back({letter, 10ULL * letter + 1});
  }
  for (const std::string& stack : stacks) {
    Count& count = window.counts.emplace_back(Count{key, 1, 1000});
    count.key.frame = static_cast<unsigned char>(stack.front());
    count.key.stack = static_cast<std::uint32_t>(window.stacks.size());
    window.stacks.push_back({{stack.begin() + 1, stack.end()}});
    const auto first_other = std::ranges::find_if_not(stack, is_interpreters);
    if (first_other != stack.begin() && first_other != stack.end() && is_python(*first_other))
      count.key.flags = kInPlumbing;
  }
  return window;
}

char charged_in(std::string stack, FrameView view) {
  if (std::ranges::none_of(stack, is_python) || view == FrameView::all) return stack.front();
  if (view != FrameView::mixed)
    return *std::ranges::find_if(
        stack, [view](char each) { return is_python(each) == (view == FrameView::language); });
  const char first_other = *std::ranges::find_if_not(stack, is_interpreters);
  return is_python(first_other) ? first_other : stack.front();
}

query::Profile viewed(const std::string& dir, FrameView view, const std::string& key) {
  return profile_of({.dirs = {dir}, .filter = {.frames = view}}, {.by = {key}});
}

const char* module_name(char function) {
  return is_python(function) ? "[python]" : is_interpreters(function) ? "python3.11" : "extension.so";
}

}  // namespace

TEST_CASE("every view charges each sample once, to the same function by module and by function") {
  const unsigned seed = GENERATE(range(0U, 5U));
  std::mt19937 random(seed);
  std::vector<std::string> stacks(300);
  for (std::string& stack : stacks) {
    for (auto left = random() % 6; left > 0; --left) stack += std::string_view("ABCabcxy").at(random() % 8);
    stack += 'a';
  }
  const TempDir dir;
  record(dir.path(), {window_with(stacks)});
  for (const FrameView view : {FrameView::mixed, FrameView::language, FrameView::native, FrameView::all}) {
    CAPTURE(seed, view);
    Sums functions;
    Sums modules;
    for (const std::string& stack : stacks) {
      const char own = charged_in(stack, view);
      functions[std::string(module_name(own)) + " " + own] += 1;
      modules[module_name(own)] += 1;
    }
    Sums found = samples_of(viewed(dir.path(), view, "function"));
    std::erase_if(found, [](const auto& row) { return row.second == 0; });
    CHECK(found == functions);
    found = samples_of(viewed(dir.path(), view, "module"));
    std::erase_if(found, [](const auto& row) { return row.second == 0; });
    CHECK(found == modules);
  }
}

TEST_CASE("a roll-up keeps the usual view and the notes, and says that it has no native one") {
  const TempDir dir;
  Window window = window_with({"bcAaBa", "bAaBa", "AaBa", "xcAaBa"});
  window.notes = {"leaves are approximate"};
  record(dir.path(), {window});
  {
    store::Writer writer(dir.path(), {.keep_windows = 0, .keep_minutes = 0}, kMidnight);
    writer.begin_run(run_at(kMidnight + 3 * kHour));
    writer.append(window_of(kMidnight + 3 * kHour, {{.count = 0}}));
    maintain(writer, kMidnight + 3 * kHour + kWindow);
  }
  const query::Profile usual = viewed(dir.path(), FrameView::mixed, "function");
  REQUIRE(usual.overview.coarsest != RollupLevel::window);
  CHECK(samples_of(usual)["[python] A"] == 3);
  CHECK(samples_of(usual)["extension.so x"] == 1);
  CHECK(usual.overview.notes.front() == "leaves are approximate");
  CHECK(samples_of(viewed(dir.path(), FrameView::language, "function"))["[python] A"] == 4);
  const query::Profile native = viewed(dir.path(), FrameView::native, "function");
  CHECK(samples_of(native)["[python] A"] == 3);
  CHECK(native.overview.warnings.at(0).starts_with("3 samples stay with their Python or Java function"));
}

}  // namespace made_up
