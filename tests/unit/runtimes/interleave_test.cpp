// SPDX-License-Identifier: GPL-2.0-or-later
// Where Python's frames go among the native ones.
#include "code/runtimes/cpython/cpython.h"
#include "unit/catch.h"

namespace pmc::runtimes {
namespace {

/// Native frames, innermost first, are letters: E is the evaluator, p other code of Python's, g a greenlet's
/// start and x an extension. Each of Python's is the digit of its call. It ends in ! unless it is whole.
std::string interleaved(std::string_view native, std::string_view frames, std::size_t calls,
                        bool native_is_whole = true) {
  const std::vector<std::uint64_t> addresses(native.begin(), native.end());
  std::vector<pmcs_runtime_frame> records;
  for (const char call : frames) records.push_back({.call = static_cast<__u16>(call - '0')});
  const auto file_of = [&](std::size_t index) -> std::string_view {
    if (native[index] == 'g') return "/site/greenlet/_greenlet.cpython-311.so";
    return native[index] == 'x' ? "/site/extension.so" : "/usr/bin/python3.11";
  };
  const std::array evaluator{Span{'E', 'F'}};
  std::vector<Slot> slots;
  const bool whole = cpython::runtime().interleave(
      {}, {addresses, file_of, native_is_whole, evaluator, records, calls, true}, slots);
  std::string text;
  for (const auto& [kind, index] : slots)
    text += kind == Slot::Kind::native ? native[index] : kind == Slot::Kind::runtime ? frames[index] : '?';
  return whole ? text : text + "!";
}

}  // namespace

TEST_CASE("each call of the evaluator gets the frames that it runs") {
  CHECK(interleaved("pExpEp", "0011", 2) == "p00Exp11Ep");
  CHECK(interleaved("xp", "", 0) == "xp");
}

TEST_CASE("an evaluator that has not linked a frame yet takes none of its caller's") {
  CHECK(interleaved("ExEp", "00", 1) == "Ex00Ep");
  CHECK(interleaved("ExEp", "11", 2) == "Ex11Ep");
}

TEST_CASE("a greenlet's frames stay inside it, whatever its parent has on the stack") {
  CHECK(interleaved("EgEp", "00", 1) == "00EgEp");
  CHECK(interleaved("EpEgEpE", "0", 1) == "Ep0EgEpE");
}

TEST_CASE("a stack is not whole if the two walks disagree") {
  CHECK(interleaved("EpEpEp", "0", 1).ends_with('!'));
  CHECK(interleaved("Ep", "01", 2).ends_with('!'));
}

TEST_CASE("beyond a cut in the native frames, Python's go on") {
  CHECK(interleaved("Ep", "012", 3, false) == "0Ep12!");
  CHECK(interleaved("x", "01", 2, false) == "x?01!");
}

}  // namespace pmc::runtimes
