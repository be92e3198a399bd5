// SPDX-License-Identifier: GPL-2.0-or-later
// Made-up windows and stores, whose contents the tests know by construction.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "query/profile.h"
#include "store/local/writer.h"
#include "unit/temp_dir.h"

namespace made_up {

using namespace pmc;  // NOLINT(*-using-namespace)

/// 2026-12-24 00:00:00 UTC, a Thursday.
inline constexpr WallTime kMidnight = 1'798'070'400 * kSecond;
inline constexpr Nanos kWindow = 10 * kSecond;

/// Sets the local time zone, by a POSIX rule, while it lives.
class Zone {
 public:
  explicit Zone(const char* rule) { set(rule); }
  Zone(const Zone&) = delete;
  Zone& operator=(const Zone&) = delete;
  ~Zone() { set("UTC0"); }

 private:
  static void set(const char* rule) {
    setenv("TZ", rule, 1);  // NOLINT(concurrency-mt-unsafe)
    tzset();
  }
};
inline constexpr const char* kBerlin = "CET-1CEST,M3.5.0,M10.5.0/3";

struct Samples {
  std::string function = "main";  ///< One that starts with "?" is unnamed.
  std::uint64_t count = 1;
  std::uint64_t weight = 1000;
  std::string event = "cycles";
  std::string module = "app";
  std::string build = "aa11";
  std::uint64_t offset = 0;  ///< In the function.
  std::string process = "app";
  std::string container = "web";
  std::uint32_t pid = 100;
  std::uint32_t cpu = 0;
  Mode mode = Mode::user;
  Context context = Context::task;
  std::uint8_t flags = 0;
  std::vector<std::string> callers;  ///< Innermost first; a last one of "..." truncates the stack.
};

inline std::uint32_t add_frame(Window& window, const Samples& samples, const std::string& function) {
  const std::string identity = "build-id:" + samples.build;
  window.modules.push_back(
      {ModuleKind::file, identity, samples.module, "/bin/" + samples.module, "install its debug files"});
  std::uint64_t start = 0;
  for (const char letter : function) start = (start * 31 + static_cast<unsigned char>(letter)) % 1'000'003;
  const auto module = static_cast<std::uint32_t>(window.modules.size() - 1);
  window.functions.push_back({module, start << 12U, 4096, function, !function.starts_with('?')});
  window.frames.push_back(
      {static_cast<std::uint32_t>(window.functions.size() - 1), (start << 12U) + samples.offset});
  return static_cast<std::uint32_t>(window.frames.size() - 1);
}

inline std::uint32_t add_stack(Window& window, const Samples& samples) {
  if (samples.callers.empty()) return kNoStack;
  Stack stack{.truncated = samples.callers.back() == "..."};
  for (const std::string& caller : samples.callers) {
    if (caller != "...") stack.frames.push_back(add_frame(window, samples, caller));
  }
  window.stacks.push_back(stack);
  return static_cast<std::uint32_t>(window.stacks.size() - 1);
}

/// Its tables repeat their entries, as a window's may.
inline Window window_of(WallTime from, const std::vector<Samples>& all, Nanos duration = kWindow) {
  Window window{.from = from, .monotonic_from = from, .duration = duration};
  for (const Samples& samples : all) {
    auto event =
        std::ranges::find(window.events, samples.event, [](const EventSpan& span) { return span.kind.name; });
    if (event == window.events.end()) {
      event = window.events.insert(
          event, {{.name = samples.event, .meaning = "what it counts", .frequency = 997}, duration});
    }
    window.tasks.push_back({samples.pid, samples.pid + 1, samples.process, "worker",
                            "/pods/" + samples.container, samples.container});
    const CountKey key{static_cast<std::uint32_t>(window.tasks.size() - 1),
                       add_frame(window, samples, samples.function),
                       add_stack(window, samples),
                       samples.cpu,
                       static_cast<std::uint16_t>(event - window.events.begin()),
                       samples.mode,
                       samples.context,
                       samples.flags};
    window.counts.push_back({key, samples.count, samples.count * samples.weight});
  }
  return window;
}

/// Adds bytes that only deleting the window frees: a trusted marker is neither rolled up nor dropped.
inline Window with_ballast(Window window, std::size_t bytes) {
  window.markers.push_back(
      {.time = window.from, .name = "ballast", .value = std::string(bytes, 'b'), .trusted = true});
  return window;
}

inline Run run_at(WallTime started, const std::string& host = "alpha", const std::string& boot = "boot 1") {
  return {.started = started,
          .host = host,
          .boot_id = boot,
          .kernel = "6.12",
          .cpu = "Skylake",
          .source = "kmod",
          .backend = "msr",
          .reason = "the counters were free",
          .scope = "the whole machine",
          .sees_interrupts = true};
}

/// Adds one run to the store in `dir`.
inline void record(const std::string& dir, const std::vector<Window>& windows, const Run& run = {}) {
  store::Writer writer(dir, store::Limits::none());
  writer.begin_run(run.host.empty() ? run_at(windows.front().from) : run);
  for (const Window& window : windows) {
    if (!writer.append(window)) throw std::runtime_error(writer.health().problem);
  }
  writer.end_run();
}

/// `now` is on the monotonic clock, which here shows what a right wall clock does.
inline void maintain(store::Writer& writer, Nanos now) {
  while (writer.maintain(now)) {
  }
}

inline std::string at(WallTime time) {
  return "@" + std::to_string(time / kSecond);
}

inline query::Profile profile_of(const query::Selection& selection, const query::Breakdown& breakdown = {}) {
  query::History history(selection, kMidnight + kDay);
  query::Profile profile = query::make_profile(history, breakdown);
  history.add_markers(profile.overview, SIZE_MAX);
  return profile;
}

inline query::Profile profile_by(const std::string& dir, const std::vector<std::string>& by) {
  return profile_of({.dirs = {dir}}, {.by = by});
}

inline std::string joined(const std::vector<query::Label>& labels) {
  std::string text;
  for (const query::Label& label : labels) {
    if (!text.empty()) text += ' ';
    if (const auto* number = std::get_if<std::int64_t>(&label)) text += std::to_string(*number);
    if (const auto* name = std::get_if<std::string>(&label)) text += *name;
    if (label == query::Label()) text += '-';
  }
  return text;
}

using Sums = std::map<std::string, std::uint64_t>;

/// By the rows' labels, with blanks between them.
inline Sums sums_of(const query::Profile& profile, std::uint64_t Amount::*field, std::size_t event = 0) {
  Sums sums;
  for (const std::size_t row : profile.rankings.at(event).rows) {
    sums[joined(profile.rows[row].labels)] = profile.rows[row].figures[event].amount.*field;
  }
  return sums;
}

inline Sums samples_of(const query::Profile& profile, std::size_t event = 0) {
  return sums_of(profile, &Amount::samples, event);
}

inline Sums totals_of(const query::Profile& profile, std::size_t event = 0) {
  return sums_of(profile, &Amount::total, event);
}

/// Samples by stack: "main;work;leaf".
inline Sums stacks_of(const std::string& dir) {
  struct Collector : query::Visitor {
    Sums sums;
    void hit(const query::Hit& hit) override {
      std::string stack = hit.code->name;
      for (const query::Caller& caller : hit.callers) {
        stack.insert(0, (caller.code == nullptr ? "[folded]" : caller.code->name) + ";");
      }
      sums[(hit.truncated ? "...;" : "") + stack] += hit.amount.samples;
    }
  } collector;
  query::History({.dirs = {dir}}, kMidnight).scan({query::Grain::stack}, collector);
  return collector.sums;
}

inline bool mentions(const std::vector<std::string>& lines, const std::string& words) {
  return std::ranges::any_of(lines,
                             [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

}  // namespace made_up
