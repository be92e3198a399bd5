// SPDX-License-Identifier: GPL-2.0-or-later
#include <random>

#include "code/query_requests.h"
#include "unit/catch.h"

namespace pmc::code {

TEST_CASE("a message is read back as it was written, and never when it is cut short or has more") {
  std::mt19937 random(16);
  const auto text = [&] { return std::string(random() % 5, static_cast<char>(random())); };
  const auto line = [&] { return lines::Line{text(), static_cast<std::uint32_t>(random()), text()}; };
  for (int round = 0; round < 50; ++round) {
    LocateRequest::Reply locations(random() % 4);
    for (lines::SourceLocation& location : locations) {
      location.line = line();
      while (random() % 2 == 0) location.inlined.push_back({text(), line()});
    }
    Message message = encode(locations);
    CHECK((decode<LocateRequest::Reply>(message, kMebibyte) == locations));
    CHECK(!decode<LocateRequest::Reply>({message.bytes + "x"}, kMebibyte));
    CHECK(!decode<LocateRequest::Reply>({message.bytes, {Descriptor::borrow(0)}}, kMebibyte));
    message.bytes.resize(random() % message.bytes.size());
    CHECK(!decode<LocateRequest::Reply>(message, kMebibyte));
  }
}

TEST_CASE("a short message cannot claim much memory") {
  const Message message = encode(std::vector<std::string>(100));
  CHECK(decode<std::vector<std::string>>(message, 100 * sizeof(std::string)));
  CHECK(!decode<std::vector<std::string>>(message, 100 * sizeof(std::string) - 1));
  CHECK(!decode<std::vector<std::uint64_t>>(encode(UINT32_MAX), SIZE_MAX));
  CHECK(!decode<Descriptor>(encode(true), 0));
}

TEST_CASE("answers to queries must fit their questions") {
  const LocateRequest locate{{}, {1}};
  const auto accepts_path = [&](const std::string& path) {
    return locate.accepts({lines::SourceLocation{lines::Line{path, 1}}});
  };
  CHECK(accepts_path("main.c"));
  CHECK(!locate.accepts({}));
  CHECK(!accepts_path(std::string("secret\0.c", 9)));
  CHECK(!accepts_path(std::string(kLongestReplyText + 1, 'x')));

  const MachineCodeRequest code{{}, 0, 2, 1};
  CHECK(code.accepts({.bytes = "abc"}));
  CHECK(!code.accepts({.bytes = "a"}));
  CHECK(!code.accepts({.bytes = "abcd"}));

  const DisassembleRequest disassemble{{.bytes = "abcde"}, {0, 2}};
  const auto accepts_sizes = [&](const std::vector<std::size_t>& sizes) {
    DisassembleRequest::Reply instructions;
    for (const std::size_t size : sizes) instructions.push_back({size});
    return disassemble.accepts(instructions);
  };
  CHECK(accepts_sizes({2, 1, 2}));
  CHECK(!accepts_sizes({3, 2}));
  CHECK(!accepts_sizes({2, 0, 3}));
  CHECK(!accepts_sizes({2, 2}));
  CHECK(!accepts_sizes({2, 3, 1}));
  CHECK(!accepts_sizes({2, SIZE_MAX, 4}));
}

}  // namespace pmc::code
