// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/window_merger.h"

#include "unit/catch.h"

namespace pmc::collect {
namespace {

Window second_of(int second) {
  return {.from = second * kSecond, .monotonic_from = second * kSecond, .duration = kSecond};
}

TEST_CASE("pieces are held until they make a window of the full length") {
  WindowMerger merger;
  CHECK(!merger.add(second_of(7), 3 * kSecond));
  CHECK(!merger.add(second_of(8), 3 * kSecond));
  CHECK(merger.open_since() == 7 * kSecond);
  const Window whole = merger.add(second_of(9), 3 * kSecond).value();
  CHECK((whole.from == 7 * kSecond && whole.duration == 3 * kSecond));
  CHECK(!merger.flush());
}

TEST_CASE("only a trusted mark ends a merged window early") {
  WindowMerger merger;
  Window piece = second_of(0);
  piece.markers = {{.name = "anyone's"}};
  CHECK(!merger.add(piece, kHour));
  piece.markers = {{.name = "deploy", .trusted = true}};
  CHECK(merger.add(piece, kHour).value().markers.size() == 2);
}

}  // namespace
}  // namespace pmc::collect
