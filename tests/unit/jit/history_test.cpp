// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <random>

#include "base/text/name_length.h"
#include "code/jit/jit_history.h"
#include "symbolizer/symbols/jit_formats.h"
#include "unit/catch.h"
#include "unit/jit/jitdump.h"

namespace pmc::symbols {
namespace {

using code::JitFormat;

/// A file in memory, and its history.
struct Followed {
  explicit Followed(JitFormat format = JitFormat::perf_map) : history(format) {}

  /// Appends the text, as if between the times `at` and `at + 10`.
  void write(const std::string& more, Nanos at) {
    text += more;
    history.grow(text.size(), {at, at + 10});
  }
  void rewrite(const std::string& all, Nanos at) {
    text.clear();
    history.start_over(at + 10);
    write(all, at);
  }
  bool read_piece() {
    const auto step = history.next_step();
    if (!step) return false;
    const auto& [format, from, size] = step->request;
    const code::JitPiece piece = parse_jit_piece(Bytes(text.substr(0, size)), format, from);
    REQUIRE(is_answer_to(step->request, piece));
    history.accept(*step, piece, kMinute);
    return true;
  }
  void read() {
    while (read_piece()) {
    }
  }
  [[nodiscard]] std::string at(std::uint64_t address, Nanos from, Nanos to) const {
    JitHistory::Place place;
    history.find(address, from, place);
    const JitHistory::Match match = place.during(from, to);
    const std::array kinds{"", "absent", "ambiguous", "unread", "forgotten"};
    return match.kind == JitHistory::Match::found ? std::string(match.code.name) : kinds.at(match.kind);
  }

  std::string text;
  JitHistory history;
};

}  // namespace

TEST_CASE("generated code is named only for times at which it is sure, however late its map is read") {
  const bool promptly = GENERATE(false, true);
  Followed map;
  map.write("1000 100 old\n3000 10 unfin", 100);
  if (promptly) {
    map.read();
    CHECK(map.at(0x3000, 150, 150) == "absent");
  }
  map.write("ished\n1080 10 new\n", 200);
  CHECK(map.at(0x1084, 150, 150) == (promptly ? "old" : "unread"));
  CHECK(map.at(0x1084, 220, 230) == "unread");
  map.read();
  CHECK(map.at(0x3000, 150, 150) == "unfinished");
  CHECK(map.at(0x1084, 50, 60) == "old");
  CHECK(map.at(0x1084, 150, 199) == "old");
  CHECK(map.at(0x1084, 205, 205) == "ambiguous");
  CHECK(map.at(0x1084, 150, 230) == "ambiguous");
  CHECK(map.at(0x1084, 210, 300) == "new");
  CHECK(map.at(0x1090, 210, 300) == "old");
  CHECK(map.at(0x1100, 210, 300) == "absent");
}

TEST_CASE("what an earlier process left in a map is passed over") {
  Followed map;
  map.text = "1000 20 stale\n";
  map.history.start_over(100, map.text.size());
  map.write("2000 20 fresh\n", 200);
  map.read();
  CHECK(map.at(0x1000, 300, 300) == "absent");
  CHECK(map.at(0x2000, 300, 300) == "fresh");
}

TEST_CASE("forgotten entries are recovered for the addresses that are asked about") {
  Followed map;
  std::string lines;
  for (int i = 0; i < 20000; ++i) lines += fmt::format("{:x} 10 f{}\n", 0x10 * i, i);
  map.write(lines, 100);
  map.write("50 10 again\n", 200);
  map.read();
  while (map.history.forget_old_entries()) {
  }
  CHECK(map.history.memory() == 0);
  CHECK(map.at(0x55, 300, 300) == "forgotten");
  map.history.recover({0x55, 0x10 * 19999, 0x10 * 20000});
  map.read();
  CHECK(map.history.memory() < 1000);
  CHECK(map.at(0x55, 150, 150) == "f5");
  CHECK(map.at(0x55, 300, 300) == "again");
  CHECK(map.at(0x10 * 19999, 300, 300) == "f19999");
  CHECK(map.at(0x10 * 20000, 300, 300) == "absent");
  CHECK(map.at(0x65, 300, 300) == "forgotten");
}

TEST_CASE("a map that is rewritten before it is read lends no names to the time before") {
  Followed map;
  map.write("1000 10 first\n2000 10 other\n", 100);
  map.read();
  map.write("1000 10 second\n", 200);
  map.rewrite("1000 10 third\n", 300);
  map.read();
  CHECK(map.at(0x1000, 150, 150) == "first");
  CHECK(map.at(0x1000, 250, 250) == "ambiguous");
  CHECK(map.at(0x1000, 350, 350) == "third");
  CHECK(map.at(0x2000, 350, 350) == "absent");
}

TEST_CASE("code that is piled up at its addresses is searched only so far") {
  Followed map;
  for (int i = 0; i < 2000; ++i) map.write("1000 1000 same\n", 100);
  map.write("5000 10 apart\n", 100);
  map.read();
  JitHistory::Place place;
  const auto is_found = [&](std::uint64_t address) {
    map.history.find(address, 200, place);
    return place.during(200, 200).kind == JitHistory::Match::found;
  };
  std::size_t found = 0;
  for (std::uint64_t address = 0x1000; address < 0x1000 + 100; ++address) found += is_found(address) ? 1 : 0;
  CHECK(found >= 1);
  CHECK(found * 2000 <= JitHistory::kMostCandidates + 100 * JitHistory::kMeanCandidates);
  CHECK(is_found(0x5000));
}

TEST_CASE("whatever is read, forgotten or rewritten, a name is that of the code that was there") {
  constexpr std::uint64_t kPlaces = 12;
  std::size_t named = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::minstd_rand random(seed + 1);
    const bool rewrites = seed % 2 == 0;
    Followed map;
    // What lay at each place from the time 100 * step + 10 on. The first step fills all places.
    std::vector<std::array<std::string, kPlaces>> truth(1);
    const auto line = [&](std::uint64_t place) {
      return fmt::format("{:x} 10 {}\n", 0x10 * place, truth.back()[place]);
    };
    const auto all_lines = [&] {
      std::string lines;
      for (std::uint64_t place = 0; place < kPlaces; ++place) lines += line(place);
      return lines;
    };
    truth[0].fill("f0");
    map.write(all_lines(), 0);
    for (Nanos step = 1; step < 200; ++step) {
      const std::uint64_t place = random() % kPlaces;
      truth.push_back(truth.back());
      truth.back()[place] = fmt::format("f{}", step);
      if (rewrites && random() % 20 == 0) {
        map.rewrite(all_lines(), 100 * step);
      } else {
        map.write(line(place), 100 * step);
      }
      if (random() % 3 == 0) map.read_piece();
      if (random() % 9 == 0 && !map.history.forget_old_entries()) map.history.forget_more();
      if (random() % 5 == 0) map.history.recover({0x10 * (random() % kPlaces)});
      const std::size_t then = random() % truth.size();
      const Nanos time = 100 * static_cast<Nanos>(then) + 50;
      const std::string name = map.at(0x10 * place, time, time);
      if (!name.starts_with('f') || name == "forgotten") continue;
      INFO("seed " << seed << ", step " << step);
      REQUIRE(name == truth[then][place]);
      ++named;
    }
    map.read();
    for (std::uint64_t place = 0; place < kPlaces; ++place) {
      map.history.recover({0x10 * place});
      map.read();
      REQUIRE(map.at(0x10 * place, 20000, 20000) == truth.back()[place]);
    }
  }
  CHECK(named > 1000);
}

TEST_CASE("a jitdump's code has its own times, and keeps its name when it moves") {
  Followed dump(JitFormat::jitdump);
  dump.write(dump_header() + dump_load(0x1000, "first", 100) + dump_move(0x1000, 0x2000, 200), 900);
  dump.read();
  dump.write(
      dump_load(0x1000, "second", 300) + dump_move(0x2000, 0x3000, 400) + dump_move(0x7000, 0x4000, 500),
      1000);
  dump.read();
  CHECK(dump.at(0x1000, 299, 299) == "first");
  CHECK(dump.at(0x1000, 300, 300) == "second");
  CHECK(dump.at(0x2000, 250, 250) == "first");
  CHECK(dump.at(0x3000, 450, 450) == "first");
  CHECK(dump.at(0x4000, 550, 550) == "ambiguous");
}

TEST_CASE("a perf map gives the same entries wherever its writer paused") {
  const std::string map = "10 8 first one\nnonsense\n0x20 0x8 second\r\n30 8\n40 8 cut";
  for (std::size_t pause = 0; pause <= map.size(); ++pause) {
    const code::JitPiece before = parse_jit_piece(Bytes(map.substr(0, pause)), JitFormat::perf_map, 0);
    const code::JitPiece after = parse_jit_piece(Bytes(map), JitFormat::perf_map, before.reached);
    REQUIRE(before.names + after.names == "first onesecond");
    REQUIRE(before.entries.size() + after.entries.size() == 2);
  }
}

TEST_CASE("a long name is cut, and the next line is whole") {
  const code::JitPiece piece =
      parse_jit_piece(Bytes("10 8 " + std::string(100'000, 'n') + "\n20 8 next\n"), JitFormat::perf_map, 0);
  REQUIRE(piece.entries.size() == 2);
  CHECK(piece.entries[0].name_size <= text::kMaxNameLength);
  CHECK(piece.names.starts_with(std::string(4000, 'n')));
  CHECK(piece.names.ends_with("]next"));
}

TEST_CASE("a damaged jitdump's flaw is told") {
  const auto flaw = [](const std::string& text) {
    return parse_jit_piece(Bytes(text), JitFormat::jitdump, 0).flaw;
  };
  CHECK(flaw(std::string(100, 'x')) == code::JitFlaw::not_a_jitdump);
  CHECK(flaw(dump_header() + words({0, 0})) == code::JitFlaw::malformed_record);
  CHECK(flaw(dump_header() + dump_load(1, "unfinished", 1).substr(0, 60)) == code::JitFlaw::none);
}

TEST_CASE("an answer that no parser could give is refused") {
  const std::string map = "10 8 first\n20 8 second\n30 8 third\n";
  const code::JitRequest request{JitFormat::perf_map, 11, map.size()};
  const code::JitPiece honest = parse_jit_piece(Bytes(map), request.format, request.from);
  CHECK(is_answer_to(request, honest));
  const auto is_refused = [&](void (*tamper)(code::JitPiece&)) {
    code::JitPiece piece = honest;
    tamper(piece);
    return !is_answer_to(request, piece);
  };
  using Piece = code::JitPiece;
  CHECK(is_refused([](Piece& piece) { piece.names.pop_back(); }));
  CHECK(is_refused([](Piece& piece) { ++piece.reached; }));
  CHECK(is_refused([](Piece& piece) { --piece.reached; }));
  CHECK(is_refused([](Piece& piece) { piece.entries[0].end = 11; }));
  CHECK(is_refused([](Piece& piece) { piece.entries[1].size = 0; }));
  CHECK(is_refused([](Piece& piece) { piece.more = true; }));
  CHECK(is_refused([](Piece& piece) { piece.flaw = static_cast<code::JitFlaw>(99); }));
  CHECK(is_refused([](Piece& piece) { piece = {.reached = 10}; }));
  CHECK(is_refused([](Piece& piece) {
    piece.entries[1].name_size += text::kMaxNameLength;
    piece.names.append(text::kMaxNameLength, 'n');
  }));
}

}  // namespace pmc::symbols
