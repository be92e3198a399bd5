// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/raw/raw_reader.h"

#include <fmt/core.h>
#include <pmcsample/abi.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/model/error.h"
#include "base/os/file.h"
#include "store/raw/raw_fields.h"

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
  for (std::size_t i = 0; i < json.size(); ++i) {
    typename T::value_type item{};
    from_value(json[i], item);
    if constexpr (std::is_same_v<T, Losses>) {
      known_loss(list, i) += item;
    } else {
      list.push_back(std::move(item));
    }
  }
}

template <typename T>
void from_value(const InJson& json, T& value) {
  if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, bool>) {
    value = json.get<T>();
  } else if constexpr (std::is_enum_v<T>) {
    const auto& words = kWords<T>;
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
    each_field(value, [&](std::string_view name, auto& member) {
      if (const auto found = json.find(std::string(name)); found != json.end()) from_value(*found, member);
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
  for (const auto& [pending, frame] : window.late_frames) {
    demand(pending < window.modules.size() && frame.function < window.functions.size(), flaw);
    demand(
        window.modules[pending].pending && !window.modules[window.functions[frame.function].module].pending,
        "a late frame does not lead from a pending module to another");
  }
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
  for (Count& count : window.counts) {
    if (count.samples == 0) count.total = static_cast<std::uint64_t>(count.total * share);
  }
  for (EventSpan& event : window.events) scale(event.active);
  for (CpuTime& cpu : window.cpu_times) {
    for (Nanos* span : {&cpu.user, &cpu.kernel, &cpu.idle}) scale(*span);
  }
}

/// The library's parser can tell that to a callback, but then takes the square of a list's length.
int nesting_of(std::string_view json) {
  int deepest = 0;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') quoted = !quoted;
    if (json[at] == '\\')
      ++at;
    else if (!quoted && (json[at] == '[' || json[at] == '{'))
      deepest = std::max(deepest, ++depth);
    else if (!quoted && (json[at] == ']' || json[at] == '}'))
      --depth;
  }
  return deepest;
}

}  // namespace

class Reader::Lines {
 public:
  explicit Lines(const std::string& path)
      : name(path == "-" ? "standard input" : path),
        file_(path == "-" ? fdopen(dup(STDIN_FILENO), "r") : fopen(path.c_str(), "re"), fclose) {
    if (!file_) throw Error("cannot read " + name + ": " + os::error_text(errno), "check the file's name");
    struct stat status {};
    if (fstat(fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode)) origin_ = ftello(file_.get());
  }

  [[nodiscard]] bool can_rewind() const { return origin_ >= 0; }
  void rewind() {
    fseeko(file_.get(), origin_, SEEK_SET);
    number = 0;
  }

  /// Skips blank space, and returns whether the input ends with it.
  bool exhausted() {
    int byte = next_byte();
    for (; byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n'; byte = next_byte())
      number += byte == '\n' ? 1 : 0;
    return ungetc(byte, file_.get()) == EOF;
  }

  /// Makes it what next() returns next.
  void put_back(InJson line) { put_back_ = std::move(line); }
  [[nodiscard]] bool has_put_back() const { return put_back_.has_value(); }

  /// The next line of a type that this version knows. Throws Flaw or a JSON error.
  InJson next() {
    if (put_back_) return *std::exchange(put_back_, std::nullopt);
    for (;;) {
      const std::string line = next_line();
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      demand(nesting_of(line) <= kDeepestNesting + 1, "it is nested too deeply");
      InJson json = InJson::parse(line, nullptr, false);
      demand(json.is_object(), feof(file_.get()) != 0 ? "it is cut short" : "it is not a JSON object");
      const std::string type = json.value("type", "");
      if (type == "sample" || type == "window" || type == "run" || type == "end" || number == 1) return json;
    }
  }

  const std::string name;
  std::uint64_t number = 0;

 private:
  int next_byte() {
    const int byte = getc_unlocked(file_.get());
    if (byte == EOF && ferror(file_.get()) != 0)
      throw Error("cannot read " + name + ": " + os::error_text(errno), "check the file and its disk");
    return byte;
  }

  std::string next_line() {
    const std::size_t longest = ++number == 1 ? kLongestLine >> 8U : kLongestLine;
    std::string line;
    int byte = next_byte();
    demand(byte != EOF, "it is cut short");
    for (; byte != '\n' && byte != EOF; byte = next_byte()) {
      demand(line.size() < longest, "it is too long");
      line += static_cast<char>(byte);
    }
    return line;
  }

  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  off_t origin_ = -1;
  std::optional<InJson> put_back_;
};

Reader::Reader(const std::string& path) : lines_(std::make_unique<Lines>(path)) {
  read_opening();
}

void Reader::check_ahead() {
  if (!lines_->can_rewind()) return;
  do {
    while (next()) {
    }
  } while (next_run());
  lines_->rewind();
  read_opening();
}

void Reader::read_opening() {
  const bool first = lines_->number == 0;
  const std::uint64_t number = lines_->number + (lines_->has_put_back() ? 0 : 1);
  run_ = {};
  ended_ = false;
  cut_.clear();
  int version = 0;
  try {
    const InJson opening = lines_->next();
    demand(opening.value("format", "") == kFormatName, "it names no such format");
    from_value(opening.at("version"), version);
    if (version <= kFormatVersion) from_value(opening, run_);
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    if (!first) refuse(number, "no new run begins there, after the end of the last");
    throw Error(lines_->name + " does not begin as a raw stream does",
                "give a file from pmcctl record --raw, in UTF-8 and not compressed");
  }
  if (version > kFormatVersion) {
    throw Error(fmt::format("{} is a raw stream of version {}, and this release reads up to {}", lines_->name,
                            version, kFormatVersion),
                "replay it with a later pmcctl");
  }
}

void Reader::refuse(std::uint64_t line, const std::string& flaw) const {
  throw Error(fmt::format("{} is damaged at line {}: {}", lines_->name, line, flaw),
              fmt::format("replay a sound copy, or just the lines before that one (head -n {})", line - 1));
}

Reader::~Reader() = default;

bool Reader::next_run() {
  if (!lines_->has_put_back() && lines_->exhausted()) return false;
  read_opening();
  return true;
}

std::optional<Window> Reader::next() {
  if (ended_) return std::nullopt;
  const auto next_in_run = [&] {
    InJson json = lines_->next();
    if (json.at("type") != "run") return json;
    lines_->put_back(std::move(json));
    throw Flaw("a new run begins before the last has ended");
  };
  Window window;
  std::optional<Nanos> last_sample;
  std::string flaw;
  try {
    const InJson opening = next_in_run();
    ended_ = opening.at("type") == "end";
    if (ended_) return std::nullopt;
    demand(opening.at("type") == "window", "a window should begin there");
    std::uint64_t samples = 0;
    from_value(opening.at("samples"), samples);
    demand(samples <= kMostWindowSamples, "the window has too many samples");
    from_value(opening, window);
    if (opening.contains("unsampled")) from_value(opening.at("unsampled"), window.counts);
    check_tables(window);
    check_operations(window);
    for (const Count& count : window.counts) check_key(count.key, window);
    for (; samples > 0; --samples) {
      const InJson json = next_in_run();
      demand(json.at("type") == "sample", "a sample is missing");
      SampleLine line;
      from_value(json, line);
      check_key(line.key, window);
      const auto weight = static_cast<double>(line.weight);
      demand(line.repeats > 0, "a number is out of range");
      window.counts.push_back({line.key, line.repeats, line.weight, weight * weight / line.repeats});
      last_sample = line.time;
    }
    return window;
  } catch (const Flaw& found) {
    flaw = found.what();
  } catch (const InJson::exception&) {
    flaw = "a field is missing or of the wrong type";
  }
  const std::uint64_t line = lines_->number;
  if (!lines_->has_put_back() && !lines_->exhausted()) refuse(line, flaw);
  ended_ = true;
  cut_ = fmt::format(
      "{}, line {}: {}; every whole sample of that run is replayed, and a longer copy adds the rest",
      lines_->name, line, flaw);
  if (!last_sample) return std::nullopt;
  shorten(window, *last_sample);
  return window;
}

}  // namespace pmc::raw
