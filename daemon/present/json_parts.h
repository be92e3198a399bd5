// SPDX-License-Identifier: GPL-2.0-or-later
// What reports, comparisons and changes share as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "base/model/slots.h"
#include "base/text/calendar.h"
#include "base/text/escape.h"
#include "query/keys.h"
#include "query/overview.h"

namespace pmc::present {

using Json = nlohmann::ordered_json;
using text::valid_utf8;

inline constexpr int kSchema = 1;

/// One builder in place of the library's initialiser lists, which take long to compile.
class Object {
 public:
  Object& set(std::string_view key, Json value) {
    json_[std::string(key)] = std::move(value);
    return *this;
  }
  Object& text(std::string_view key, std::string_view bytes) { return set(key, valid_utf8(bytes)); }
  Object& seconds(std::string_view key, Nanos time) { return set(key, static_cast<double>(time) / kSecond); }
  Object& time(std::string_view key, WallTime time) { return set(key, text::iso_time(time)); }
  template <typename Counters>
  Object& counters(const Counters& counters) {
    add_to_json(json_, counters);
    return *this;
  }
  Json take() { return std::move(json_); }

 private:
  Json json_ = Json::object();
};

template <typename Items, typename Make>
Json array_of(const Items& items, const Make& make) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(make(item));
  return array;
}

Json texts_json(const std::vector<std::string>& lines);
/// An object with `value`, `low` and `high`, or null.
Json estimate_json(const std::optional<Estimate>& estimate);
Json label_json(const query::Label& label);
Json key_names(const query::Keys& keys);
/// An object that has each label under its key's name.
Object labelled(const query::Keys& keys, const std::vector<query::Label>& labels);
/// Adds what is covered, with its gaps and runs.
Object& add_range(Object& object, const query::Overview& overview);
/// The whole document.
std::string printed(Object& object);

}  // namespace pmc::present
