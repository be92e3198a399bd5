// SPDX-License-Identifier: GPL-2.0-or-later
// For which samples a reading of code holds, when memory is reused.
#include "collect/runtimes/known_code.h"

#include "code/runtimes/hotspot/hotspot.h"
#include "unit/catch.h"

namespace pmc::collect {
namespace {

struct Readings {
  Attempt attached{0};
  FunctionImages functions;
  KnownCode code{runtimes::hotspot::runtime(), attached};

  /// At that second, the frame's code has that tag, and lies in `extent`.
  void read(const pmcs_runtime_frame& frame, Nanos second, std::uint32_t tag, runtimes::Span extent = {},
            std::uint64_t epoch = 0) {
    const auto inquiry = std::make_shared<Inquiry>(0);
    KnownCode::Entry& entry = code.entry_of(frame, second * kSecond);
    KnownCode::ask(entry, frame, inquiry);
    inquiry->began = inquiry->ended = second * kSecond;
    inquiry->answers = {
        {{.name = std::to_string(tag)}},
        {{.tag = tag, .same = tag != 0 && tag == entry.tag, .scopes = {{}}, .extent = extent}},
        epoch};
    code.learn(*inquiry, functions);
  }
  /// The tag that a sample half a second before that one gets, or 0.
  std::uint32_t before(const pmcs_runtime_frame& frame, Nanos second) {
    const Nanos time = second * kSecond - kSecond / 2;
    const KnownCode::Entry& entry = code.entry_of(frame, time);
    return code.holds(entry, frame, time) ? entry.tag : 0;
  }
};

constexpr pmcs_runtime_frame kUntagged{.code = 0x1010};

}  // namespace

TEST_CASE("a tagged frame is read once, and another tag at its address anew") {
  Readings readings;
  const pmcs_runtime_frame first{.code = 0x1010, .tag = 7};
  const pmcs_runtime_frame second{.code = 0x1010, .tag = 9};
  readings.read(first, 10, 7);
  CHECK_FALSE(KnownCode::needs_reading(readings.code.entry_of(first, 0), first, 99 * kSecond));
  CHECK(readings.before(second, 10) == 0);
  readings.read(second, 11, 9, {}, 1);
  CHECK(readings.before(first, 10) == 7);
  CHECK(readings.before(second, 10) == 9);
}

TEST_CASE("an untagged frame is read again after each sample, and is unknown across a change") {
  Readings readings;
  readings.read(kUntagged, 10, 7);
  CHECK(readings.before(kUntagged, 10) == 7);
  CHECK(KnownCode::needs_reading(readings.code.entry_of(kUntagged, 0), kUntagged, 11 * kSecond));
  readings.read(kUntagged, 11, 9);
  CHECK(readings.before(kUntagged, 11) == 0);
  readings.read(kUntagged, 12, 9);
  CHECK(readings.before(kUntagged, 12) == 9);
}

TEST_CASE("code that is first seen after classes were unloaded may not be what ran before") {
  Readings readings;
  const pmcs_runtime_frame other{.code = 0x2020};
  readings.read(kUntagged, 10, 7);
  readings.read(kUntagged, 11, 7, {}, 1);
  readings.read(other, 11, 9, {}, 1);
  CHECK(readings.before(kUntagged, 11) == 7);
  CHECK(readings.before(other, 11) == 0);
}

TEST_CASE("nor may code that lies where other code has just run") {
  Readings readings;
  const pmcs_runtime_frame overlapping{.code = 0x1090};
  const Nanos later = GENERATE(11, 20);
  readings.read(kUntagged, 10, 7, {0x1000, 0x1100});
  readings.read(overlapping, later, 9, {0x1080, 0x1200});
  CHECK(readings.before(overlapping, later) == (later == 11 ? 0 : 9));
  CHECK(readings.before(kUntagged, later + 1) ==
        0);  // As when the process has ended, and cannot be read again.
}

TEST_CASE("forgetting frees what was used least lately") {
  Readings readings;
  for (std::uint32_t number = 1; number <= 100; ++number)
    readings.read({.code = number, .tag = number}, number, number);
  const std::size_t full = readings.code.bytes() + readings.functions.bytes();
  readings.code.halve();
  readings.functions.sweep();
  CHECK(readings.code.bytes() + readings.functions.bytes() < full * 51 / 100);
  CHECK(readings.before({.code = 100, .tag = 100}, 100) == 100);
  CHECK(readings.before({.code = 1, .tag = 1}, 100) == 0);
}

TEST_CASE("a user whose names fill the memory gets no more, and others still do") {
  FunctionImages functions;
  const runtimes::Runtime& runtime = runtimes::hotspot::runtime();
  const std::string padding(4000, 'x');
  std::vector<std::shared_ptr<Image>> held;
  const auto add = [&](std::uint32_t user) {
    const std::string name = std::to_string(held.size()) + padding;
    return held.emplace_back(functions.image_of(runtime, {.name = name, .file = name}, user)) != nullptr;
  };
  while (add(1000) && held.size() < 5000) continue;
  CHECK(held.size() <= FunctionImages::kMostBytes / (2 * padding.size()));
  CHECK(add(1001));
  CHECK_FALSE(add(1000));
  held.clear();
  functions.sweep();
  CHECK(functions.bytes() == 0);
  CHECK(add(1000));
}

}  // namespace pmc::collect
