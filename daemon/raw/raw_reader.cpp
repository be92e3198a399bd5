// SPDX-License-Identifier: GPL-2.0-or-later
#include "raw/raw_reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pmcsample/abi.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/error.h"
#include "os/fd.h"
#include "os/file.h"
#include "raw/raw_fields.h"

namespace pmc::raw {
namespace {

using InJson = nlohmann::json;

constexpr std::size_t kLongestLine = 256U << 20U;
constexpr std::uint64_t kMostWindowSamples = 1U << 24U;
constexpr int kDeepestNesting = 8;
constexpr double kLargestSquares = 1e48;

/// What is wrong with a line.
class Flaw : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void demand(bool holds, const char* flaw) {
  if (!holds) throw Flaw(flaw);
}

template <typename T>
void from_value(const InJson& json, T& value);

template <typename T>
void from_list(const InJson& json, T& list) {
  demand(json.is_array(), "a list is not one");
  if constexpr (requires { list.resize(0); }) list.resize(json.size());
  for (std::size_t i = 0; i < std::min(list.size(), json.size()); ++i) from_value(json[i], list.at(i));
}

template <typename T>
void from_value(const InJson& json, T& value) {
  if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, bool>) {
    value = json.get<T>();
  } else if constexpr (std::is_enum_v<T>) {
    const auto& words = words_for(value);
    const auto found = std::find(words.begin(), words.end(), json.get<std::string>());
    demand(found != words.end(), "a word is unknown");
    value = static_cast<T>(found - words.begin());
  } else if constexpr (std::is_integral_v<T>) {
    demand(json.is_number_unsigned() && std::in_range<T>(json.get<std::uint64_t>()),
           "a number is out of range");
    value = json.get<T>();
  } else if constexpr (std::is_floating_point_v<T>) {
    value = json.get<T>();
    demand(value >= 0 && value < kLargestSquares, "a number is out of range");
  } else if constexpr (std::is_same_v<T, decltype(Marker::value)>) {
    if (json.is_string()) value = json.get<std::string>();
    if (json.is_number_integer()) value = json.get<std::int64_t>();
  } else if constexpr (requires { value.begin(); }) {
    from_list(json, value);
  } else {
    demand(json.is_object(), "an object is not one");
    each_field(value, [&](const char* name, auto& member) {
      if (const auto found = json.find(name); found != json.end()) from_value(*found, member);
    });
  }
}

void check_tables(const Window& window) {
  constexpr Nanos kLatest = INT64_MAX / 2;
  demand(window.from < kLatest && window.monotonic_from < kLatest && window.duration < kLatest,
         "a time is out of range");
  const char* flaw = "an index points past its table";
  for (const Function& function : window.functions) demand(function.module < window.modules.size(), flaw);
  for (const Function& function : window.late_names) demand(function.module < window.modules.size(), flaw);
  for (const Frame& frame : window.frames) demand(frame.function < window.functions.size(), flaw);
  for (const Stack& stack : window.stacks) {
    for (const std::uint32_t frame : stack.frames) demand(frame < window.frames.size(), flaw);
  }
}

void check_key(const CountKey& key, const Window& window) {
  demand(key.event < window.events.size() && key.task < window.tasks.size() &&
             key.frame < window.frames.size() && (key.stack == kNoStack || key.stack < window.stacks.size()),
         "an index points past its table");
}

void check_operations(const Window& window) {
  for (const Operation& operation : window.operations) {
    check_key(operation.count.key, window);
    demand(operation.target < window.frames.size(), "an index points past its table");
    demand(operation.count.samples <= kMostWindowSamples * PMCS_MAX_BRANCHES, "a number is out of range");
  }
}

/// Ends a window at `time`, so that the rates of the samples that it still has stay right.
void shorten(Window& window, Nanos time) {
  const Nanos kept = std::clamp<Nanos>(time - window.monotonic_from, 0, window.duration);
  const long double share = window.duration > 0 ? static_cast<long double>(kept) / window.duration : 1;
  const auto scale = [share](Nanos& span) { span = static_cast<Nanos>(span * share); };
  window.duration = kept;
  for (Operation& operation : window.operations) {
    operation.count.total = static_cast<std::uint64_t>(operation.count.total * share);
  }
  for (EventSpan& event : window.events) scale(event.active);
  for (CpuTime& cpu : window.cpu_times) {
    for (Nanos* span : {&cpu.user, &cpu.kernel, &cpu.idle}) scale(*span);
  }
}

}  // namespace

class Reader::Lines {
 public:
  explicit Lines(const std::string& path)
      : name(path == "-" ? "standard input" : path),
        file_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!file_) throw Error("cannot read " + name + ": " + os::error_text(errno), "check the file's name");
  }

  /// The next line of a type that this version knows. Throws Flaw or a JSON error.
  InJson next() {
    const auto shallow = [](int depth, InJson::parse_event_t, InJson&) {
      demand(depth <= kDeepestNesting, "it is nested too deeply");
      return true;
    };
    for (;;) {
      const std::string line = next_line();
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      InJson json = InJson::parse(line, shallow, false);
      demand(json.is_object(), at_end_ ? "it is cut short" : "it is not a JSON object");
      const std::string type = json.value("type", "");
      if (type == "sample" || type == "window" || type == "run" || type == "end" || number == 1) return json;
    }
  }

  const std::string name;
  std::uint64_t number = 0;

 private:
  std::string next_line() {
    constexpr std::size_t kChunk = 1U << 16U;
    ++number;
    std::size_t end = buffer_.find('\n', start_);
    while (end == std::string::npos && !at_end_) {
      buffer_.erase(0, std::exchange(start_, 0));
      const std::size_t held = buffer_.size();
      demand(held <= (number == 1 ? kLongestLine >> 8U : kLongestLine), "it is too long");
      buffer_.resize(held + kChunk);
      const ssize_t got = TEMP_FAILURE_RETRY(read(file_.get(), &buffer_[held], kChunk));
      if (got < 0) throw Flaw(os::error_text(errno));
      buffer_.resize(held + static_cast<std::size_t>(got));
      at_end_ = got == 0;
      end = buffer_.find('\n', held);
    }
    demand(start_ < buffer_.size(), "it is cut short");
    end = std::min(end, buffer_.size());
    const std::size_t begin = std::exchange(start_, end + 1);
    return buffer_.substr(begin, end - begin);
  }

  os::Fd file_;
  std::string buffer_;
  std::size_t start_ = 0;
  bool at_end_ = false;
};

Reader::Reader(const std::string& path) : lines_(std::make_unique<Lines>(path)) {
  int version = 0;
  try {
    const InJson opening = lines_->next();
    demand(opening.value("format", "") == kFormatName, "it names no such format");
    from_value(opening.at("version"), version);
    if (version <= kFormatVersion) from_value(opening, run_);
  } catch (const std::exception&) {
    throw Error(lines_->name + " does not begin as a raw stream does",
                "give a file from pmcctl record --raw, in UTF-8 and not compressed");
  }
  if (version > kFormatVersion) {
    throw Error(fmt::format("{} is a raw stream of version {}, and this release reads up to {}", lines_->name,
                            version, kFormatVersion),
                "replay it with a later pmcctl");
  }
}

Reader::~Reader() = default;

std::optional<Window> Reader::next() {
  if (ended_) return std::nullopt;
  Window window;
  SampleLine last;
  try {
    const InJson opening = lines_->next();
    ended_ = opening.at("type") == "end";
    if (ended_) return std::nullopt;
    demand(opening.at("type") == "window", "a window should begin there");
    std::uint64_t samples = 0;
    from_value(opening.at("samples"), samples);
    demand(samples <= kMostWindowSamples, "the window has too many samples");
    from_value(opening, window);
    check_tables(window);
    check_operations(window);
    for (; samples > 0; --samples) {
      const InJson json = lines_->next();
      demand(json.at("type") == "sample", "a sample is missing");
      SampleLine line;
      from_value(json, line);
      check_key(line.key, window);
      const auto weight = static_cast<double>(line.weight);
      window.counts.push_back({line.key, 1, line.weight, weight * weight});
      last = line;
      ++samples_;
    }
    return window;
  } catch (const Flaw& flaw) {
    damage_ = flaw.what();
  } catch (const InJson::exception&) {
    damage_ = "a field is missing or of the wrong type";
  }
  ended_ = true;
  damage_ = fmt::format("{}, line {}: {}; only the whole samples before it are replayed", lines_->name,
                        lines_->number, damage_);
  if (window.counts.empty()) return std::nullopt;
  shorten(window, last.time);
  return window;
}

}  // namespace pmc::raw
