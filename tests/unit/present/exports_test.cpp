// SPDX-License-Identifier: GPL-2.0-or-later
// Each export is read back by a reader that shares no code with its writer.
#define ZLIB_CONST
#include <zlib.h>

#include <bitset>
#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>
#include <sstream>

#include "present/format.h"
#include "unit/catch.h"
#include "unit/store/made_up_stacks.h"

namespace made_up {
namespace {

using Numbers = std::vector<std::uint64_t>;
/// By stack: its samples and its total.
using StackAmounts = std::map<std::string, std::array<std::uint64_t, 2>>;

void add_to(StackAmounts& stacks, const std::string& stack, std::uint64_t samples, std::uint64_t total) {
  stacks[stack][0] += samples;
  stacks[stack][1] += total;
}

StackAmounts stacks_in(const std::vector<Samples>& all, const std::string& event) {
  StackAmounts stacks;
  for (const Samples& each : all) {
    if (each.event == event)
      add_to(stacks, path_text(shown_stack(each)), each.count, each.count * each.weight);
  }
  return stacks;
}

std::string exported(StackStore& store, const char* format, const present::ExportOptions& options = {}) {
  return present::format_named(format).stacks(store.history(), options).bytes;
}

std::string gunzip(const std::string& packed) {
  std::string bytes(1U << 20U, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = reinterpret_cast<Bytef*>(bytes.data()),
                  .avail_out = static_cast<uInt>(bytes.size())};
  REQUIRE(inflateInit2(&stream, 16 + MAX_WBITS) == Z_OK);
  CHECK(inflate(&stream, Z_FINISH) == Z_STREAM_END);
  bytes.resize(stream.total_out);
  inflateEnd(&stream);
  return bytes;
}

Numbers varints(const std::string& bytes) {
  Numbers numbers;
  const char* const end = bytes.data() + bytes.size();
  for (const char* next = bytes.data(); next != end;) numbers.push_back(protozero::decode_varint(&next, end));
  return numbers;
}

StackAmounts read_folded(StackStore& store, present::ExportOptions options = {}) {
  StackAmounts stacks;
  for (const bool hits : {true, false}) {
    options.hits = hits;
    std::istringstream lines(exported(store, "folded", options));
    for (std::string line; std::getline(lines, line);) {
      const std::size_t blank = line.rfind(' ');
      stacks[line.substr(0, blank)][hits ? 0 : 1] += std::stoull(line.substr(blank + 1));
    }
  }
  return stacks;
}

/// A protocol buffer's fields by their numbers.
struct Fields {
  std::map<std::uint32_t, std::uint64_t> number;
  std::map<std::uint32_t, std::vector<std::string>> bytes;

  explicit Fields(const std::string& message) {
    for (protozero::pbf_reader reader(message); reader.next();) {
      const std::uint32_t tag = reader.tag();
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        number[tag] = reader.get_uint64();
      } else {
        bytes[tag].push_back(reader.get_bytes());
      }
    }
  }
};

/// The numbers are profile.proto's. A sample's labels go before its stack, as "key=value".
StackAmounts read_pprof(const std::string& packed) {
  Fields profile(gunzip(packed));
  const std::vector<std::string>& strings = profile.bytes[6];
  REQUIRE(strings.at(0).empty());
  std::map<std::uint64_t, std::string> functions;
  for (const std::string& message : profile.bytes[5]) {
    Fields function(message);
    functions[function.number[1]] = strings.at(function.number[2]);
  }
  std::map<std::uint64_t, std::string> locations;
  for (const std::string& message : profile.bytes[4]) {
    Fields location(message);
    locations[location.number[1]] = functions.at(Fields(location.bytes[4].at(0)).number[1]);
  }
  StackAmounts stacks;
  for (const std::string& message : profile.bytes[2]) {
    Fields sample(message);
    Names stack;
    for (const std::uint64_t id : varints(sample.bytes[1].at(0)))
      stack.insert(stack.begin(), locations.at(id));
    for (const std::string& each : sample.bytes[3]) {
      Fields label(each);
      stack.insert(stack.begin(), strings.at(label.number[1]) + "=" + strings.at(label.number[2]));
    }
    const Numbers values = varints(sample.bytes[2].at(0));
    add_to(stacks, path_text(stack), values.at(0), values.at(1));
  }
  return stacks;
}

std::string from_base64(const std::string& digits) {
  const std::string alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  CHECK(digits.size() % 4 == 0);
  std::string bits;
  for (const char digit : digits.substr(0, digits.find('=')))
    bits += std::bitset<6>(alphabet.find(digit)).to_string();
  std::string bytes;
  for (std::size_t bit = 0; bit + 8 <= bits.size(); bit += 8)
    bytes += static_cast<char>(std::bitset<8>(bits, bit, 8).to_ulong());
  return bytes;
}

/// The stacks of each event in each step, and then those of the base.
std::vector<StackAmounts> read_page(const std::string& page) {
  const std::string opening = R"(type="application/json">)";
  const std::size_t start = page.find(opening) + opening.size();
  // The first '<' of any kind must be that of the closing tag.
  const auto data = nlohmann::json::parse(page.substr(start, page.find('<', start) - start));
  const Numbers numbers = varints(gunzip(from_base64(data["packed"])));
  std::size_t read = 0;
  const auto next = [&] { return numbers.at(read++); };
  std::vector<Names> paths(1);
  for (std::uint64_t left = next(); left > 0; --left) {
    Names path = paths.at(paths.size() - next());
    path.push_back(data["frames"].at(next())[0]);
    paths.push_back(path);
  }
  const std::size_t steps =
      data["now"]["steps"].size() + (data["base"].is_null() ? 0 : data["base"]["steps"].size());
  std::vector<StackAmounts> cells(steps * data["now"]["events"].size());
  for (StackAmounts& stacks : cells) {
    CHECK(next() == kWindow);
    for (std::uint64_t left = next(), node = 0; left > 0; --left) {
      const std::string stack = path_text(paths.at(node += next()));
      const std::uint64_t samples = next();
      add_to(stacks, stack, samples, next());
    }
  }
  CHECK(read == numbers.size());
  return cells;
}

}  // namespace

TEST_CASE("every export gives back the random stacks of two builds") {
  Dice dice(GENERATE(1, 2, 3));
  const std::vector<Samples> first = recursive_samples(dice, 60);
  const std::vector<Samples> second = recursive_samples(dice, 60);
  StackStore store({first, second});
  std::vector<Samples> all = first;
  all.insert(all.end(), second.begin(), second.end());
  CHECK(read_folded(store) == stacks_in(all, "cycles"));
  CHECK(read_pprof(exported(store, "pprof")) == stacks_in(all, "cycles"));
  CHECK(read_page(exported(store, "html")) ==
        std::vector{stacks_in(first, "cycles"), stacks_in(first, "instructions"), stacks_in(second, "cycles"),
                    stacks_in(second, "instructions")});
}

TEST_CASE("a limit keeps the stacks that are heaviest over the whole range, and loses no sample") {
  StackStore store({{sampled({"main", "a"}, 5), sampled({"main", "b"}, 4), sampled({"main", "c"}, 1)},
                    {sampled({"main", "b"}, 3), sampled({"main", "c"}, 2)}});
  const StackAmounts whole{{"main;b", {7, 7000}}, {"[other stacks]", {8, 8000}}};
  CHECK(read_folded(store, {.limit = 1}) == whole);
  CHECK(read_pprof(exported(store, "pprof", {.limit = 1})) == whole);
  CHECK(read_page(exported(store, "html", {.limit = 1})) ==
        std::vector<StackAmounts>{{{"main;b", {4, 4000}}, {"[other stacks]", {6, 6000}}},
                                  {{"main;b", {3, 3000}}, {"[other stacks]", {2, 2000}}}});
  CHECK(read_folded(store, {.limit = 3}).size() == 3);
}

TEST_CASE("an owner is a frame above the stacks, or in pprof a label") {
  StackStore store({{sampled({"main", "work"}, 2)}});
  const present::ExportOptions options{{.owners = query::keys_named({"container"})}};
  CHECK(read_folded(store, options) == StackAmounts{{"web;main;work", {2, 2000}}});
  CHECK(read_pprof(exported(store, "pprof", options)) ==
        StackAmounts{{"container=web;main;work", {2, 2000}}});
}

TEST_CASE("a page holds its base's stacks after its own") {
  StackStore now({{sampled({"main", "new"}, 2)}});
  StackStore base({{sampled({"main", "old"}, 3)}});
  CHECK(read_page(exported(now, "html", {.base = &base.history()})) ==
        std::vector<StackAmounts>{{{"main;new", {2, 2000}}}, {{"main;old", {3, 3000}}}});
}

TEST_CASE("hostile names stay one frame of text in every export") {
  struct Spellings {
    std::string stored, shown, folded;
  };
  for (const auto& [stored, shown, folded] :
       std::vector<Spellings>{{"</script><!--<script>", "</script><!--<script>", "</script><!--<script>"},
                              {"/* data */", "/* data */", "/* data */"},
                              {R"("a" \)", R"("a" \)", R"("a" \)"},
                              {"two\nlines\x1b", R"(two\x0alines\x1b)", R"(two\x0alines\x1b)"},
                              {"\u6f22\xe2\x82", "\u6f22\\xe2\\x82", "\u6f22\\xe2\\x82"},
                              {"\u2028", R"(\xe2\x80\xa8)", R"(\xe2\x80\xa8)"},
                              {"#a;b 12", "#a;b 12", R"(\x23a\x3bb\x2012)"}}) {
    Samples samples = sampled({"main", stored});
    samples.module = samples.event = stored;
    StackStore store({{samples}});
    const StackAmounts expected{{"main;" + shown, {1, 1000}}};
    CHECK(read_folded(store) == StackAmounts{{"main;" + folded, {1, 1000}}});
    CHECK(read_pprof(exported(store, "pprof")) == expected);
    CHECK(read_page(exported(store, "html")) == std::vector{expected});
  }
}

TEST_CASE("each command is offered the formats that the manual gives it") {
  using present::OutputFormat;
  CHECK(present::formats_with(&OutputFormat::report) == Names{"text", "json", "csv"});
  CHECK(present::formats_with(&OutputFormat::diff) == Names{"text", "json", "csv"});
  CHECK(present::formats_with(&OutputFormat::annotation) == Names{"text", "json"});
  CHECK(present::formats_with(&OutputFormat::stacks) == Names{"folded", "pprof", "html"});
  CHECK_THROWS_AS(present::format_named("svg"), UsageError);
}

}  // namespace made_up
