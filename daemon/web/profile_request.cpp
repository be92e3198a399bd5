// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/profile_request.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "base/text/suggest.h"
#include "events/names.h"
#include "present/format.h"
#include "store/local/scratch.h"

namespace pmc::web {
namespace {

constexpr Nanos kUsualProfile = 30 * kSecond;
constexpr Nanos kLongestProfile = 5 * kMinute;
/// Pyroscope refuses more than 16,000.
constexpr std::size_t kUsualStacks = 15'000;
constexpr Nanos kGlance = 200 * kMillisecond;
/// How long a window may take to be named and handed over.
constexpr Nanos kLateness = 30 * kSecond;

constexpr auto kRepeatable =
    std::to_array<std::string_view>({"pid", "process", "module", "function", "cgroup", "container"});

using ParameterSetter = std::function<void(const std::string&)>;

void add_listed_pids(const std::string& list, std::vector<std::uint32_t>& pids) {
  std::istringstream numbers(list);
  for (std::string number; std::getline(numbers, number, ',');) {
    const std::uint64_t pid = text::parse_count(number);
    if (pid > UINT32_MAX) throw UsageError(number + " is no process ID", "look it up with ps");
    pids.push_back(static_cast<std::uint32_t>(pid));
  }
}

bool parse_switch(const std::string& given) {
  if (given.empty() || given == "1" || given == "true") return true;
  if (given == "0" || given == "false") return false;
  throw UsageError("'" + given + "' is neither true nor false", "write 1 or 0");
}

std::map<std::string, ParameterSetter> parameters_of(ProfileRequest& request) {
  const auto one = [](std::string& value) { return [&value](const std::string& given) { value = given; }; };
  const auto many = [](std::vector<std::string>& values) {
    return [&values](const std::string& given) { values.push_back(given); };
  };
  query::Filter& filter = request.selection.filter;
  return {{"seconds", [&request](const std::string& given) { request.fresh = text::parse_duration(given); }},
          {"limit", [&request](const std::string& given) { request.limit = text::parse_count(given); }},
          {"since", one(request.selection.since)},
          {"until", one(request.selection.until)},
          {"run", one(request.selection.run)},
          {"event", [&filter](const std::string& given) { filter.events = {events::reported_name(given)}; }},
          {"pid", [&filter](const std::string& given) { add_listed_pids(given, filter.pids); }},
          {"idle", [&filter](const std::string& given) { filter.idle = parse_switch(given); }},
          {"process", many(filter.processes)},
          {"module", many(filter.modules)},
          {"function", many(filter.functions)},
          {"cgroup", many(filter.cgroups)},
          {"container", many(filter.containers)}};
}

/// Stores the windows from `from` to `to`. The sampler is asked for a cut at each of the two.
bool capture(Feed& feed, Nanos from, Nanos to, store::Scratch& scratch,
             const std::function<bool()>& abandoned) {
  Feed::Tap tap(feed);
  bool any = false;
  Nanos cut_at = from;
  Nanos ask_at = from;
  for (Nanos now = from; now < to + kLateness; now = os::monotonic_now()) {
    if (abandoned()) throw Error("the request was abandoned", "ask again");
    if (now >= ask_at) {
      feed.cut_wanted.notify();
      ask_at = now + kSecond;  // A sampler that is behind skips cuts.
    }
    const bool was_sampling = feed.sampling;
    const auto piece = tap.next(std::min(kGlance, ask_at - now));
    if (!piece && !was_sampling) break;
    if (!piece) continue;
    const Window& window = piece->window;
    if (window.monotonic_from >= from) scratch.append(piece->run, window);
    any = any || window.monotonic_from >= from;
    const Nanos end = window.monotonic_from + window.duration;
    if (end >= to && any) break;
    if (end >= cut_at) ask_at = cut_at = to;
  }
  return any;
}

}  // namespace

ProfileRequest parse_profile_request(const std::multimap<std::string, std::string>& parameters) {
  ProfileRequest request{.limit = kUsualStacks};
  const auto setters = parameters_of(request);
  std::vector<std::string> known;
  for (const auto& [name, set] : setters) known.push_back(name);
  for (const auto& [name, value] : parameters) {
    if (!setters.contains(name)) {
      throw UsageError("unknown parameter '" + name + "'",
                       text::suggestion(name, known, "give seconds, or the query flags of pmcctl export"));
    }
    if (value.empty() && name != "idle") throw UsageError(name + " is empty", "give a value");
    if (parameters.count(name) > 1 && std::ranges::count(kRepeatable, name) == 0) {
      throw UsageError(name + " is given twice", "give it once");
    }
    try {
      setters.at(name)(value);
    } catch (const UsageError& error) {
      throw UsageError(name + ": " + error.what());
    }
  }
  const query::Selection& range = request.selection;
  const bool stored = !range.since.empty() || !range.until.empty() || !range.run.empty();
  if (stored && request.fresh) {
    throw UsageError("seconds asks for what is to come, and since, until and run for the past",
                     "give only one");
  }
  if (!stored && !request.fresh) request.fresh = kUsualProfile;
  if (request.fresh && (*request.fresh < kSecond || *request.fresh > kLongestProfile)) {
    throw UsageError("seconds is from 1 to 300", "for a longer time use since, as in since=1h");
  }
  return request;
}

std::string stored_profile(const ProfileRequest& request, const std::string& dir) {
  query::Selection selection = request.selection;
  selection.dirs = {dir};
  try {
    query::History history(selection, os::wall_now());
    return present::format_named("pprof").stacks(history, {.limit = request.limit}).bytes;
  } catch (const Error& error) {
    throw UsageError(error.what());  // Such as an event or a mark that is not there.
  }
}

std::string fresh_profile(const ProfileRequest& request, Feed& feed, const std::function<bool()>& abandoned) {
  const auto idle = [] {
    return Error("pmcd is not sampling", "run pmcctl start, or ask for the past with since");
  };
  if (!feed.sampling) throw idle();
  store::Scratch scratch(kHour);
  const Nanos now = os::monotonic_now();
  if (!capture(feed, now, now + request.fresh.value(), scratch, abandoned)) throw idle();
  return stored_profile(request, scratch.dir());
}

}  // namespace pmc::web
