// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/raw/raw_writer.h"

#include <nlohmann/json.hpp>

#include "base/text/escape.h"
#include "store/raw/raw_fields.h"

namespace pmc::raw {
namespace {

using OutJson = nlohmann::ordered_json;

template <typename T>
OutJson to_value(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return text::valid_utf8(value);
  } else if constexpr (std::is_enum_v<T>) {
    return kWords<T>.at(static_cast<std::size_t>(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, std::monostate>) {
    return nullptr;
  } else if constexpr (std::is_same_v<T, decltype(Marker::value)>) {
    return std::visit([](const auto& held) { return to_value(held); }, value);
  } else if constexpr (requires { value.begin(); }) {
    OutJson list = OutJson::array();
    for (const auto& item : value) list.push_back(to_value(item));
    return list;
  } else {
    OutJson object = OutJson::object();
    each_field(value, [&](std::string_view name, const auto& member) {
      object[std::string(name)] = to_value(member);
    });
    return object;
  }
}

template <typename T>
std::string line_of(OutJson opening, const T& value) {
  each_field(value, [&](std::string_view name, const auto& member) {
    opening[std::string(name)] = to_value(member);
  });
  return text::printable_json(opening.dump()) + '\n';
}

}  // namespace

Writer::Writer(const std::string& path) : output_(path, os::Output::Readers::owner) {}

void Writer::begin(const Run& run) {
  output_.write(line_of({{"type", "run"}, {"format", kFormatName}, {"version", kFormatVersion}}, run));
}

void Writer::write(const Window& window, const std::vector<SampleRow>& samples) {
  constexpr std::size_t kChunk = 1U << 16U;
  OutJson opening{{"type", "window"}, {"samples", samples.size()}};
  for (const Count& count : window.counts) {
    if (count.samples == 0 && count.total > 0) opening["unsampled"].push_back(to_value(count));
  }
  std::string lines = line_of(std::move(opening), window);
  for (const SampleRow& row : samples) {
    if (lines.size() >= kChunk) output_.write(std::exchange(lines, {}));
    lines += line_of({{"type", "sample"}}, SampleLine{row.sequence, row.tsc, row.time, row.weight,
                                                      window.counts[row.count].key, row.repeats});
  }
  output_.write(lines);
}

void Writer::finish() {
  output_.write("{\"type\":\"end\"}\n");
}

}  // namespace pmc::raw
