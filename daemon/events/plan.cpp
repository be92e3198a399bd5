// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/plan.h"

#include <fmt/format.h>
#include <pmcsample/waits.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/model/error.h"
#include "base/os/perf_event.h"
#include "events/grouping.h"
#include "events/resolver.h"
#include "events/topdown/event_names.h"
#include "events/topdown/request.h"

namespace pmc::events {
namespace {

constexpr std::uint64_t kIbsPeriodStep = 16;
/// At the period of cycles, even code that is full of calls would have few samples of returns.
constexpr std::uint64_t kCyclesForEachReturn = 32;
constexpr std::uint64_t kLeastReturnsPeriod = 500;

std::string list_in_words(const std::vector<std::string>& names) {
  if (names.size() == 1) return names.front();
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

class Planner {
 public:
  Planner(const Request& request, Driver driver, const Processor& processor, Probe& probe)
      : request_(&request),
        driver_(driver),
        processor_(&processor),
        probe_(&probe),
        resolver_(processor, driver, probe) {}

  Plan run(const std::vector<Spec>& specs) {
    if (resolver_.refusal() != 0) throw Error(os::explain_perf_error(resolver_.refusal(), false));
    const auto is_topdown = [](const Spec& spec) { return std::holds_alternative<TopdownEvents>(spec.what); };
    for (const Spec& spec : specs) {
      if (!is_topdown(spec)) take(spec, specs);
    }
    // Last, so that an event that is named too keeps its own rate.
    for (const Spec& spec : specs) {
      if (is_topdown(spec)) take_topdown(spec, specs);
    }
    if (plan_.events.size() > kMostEvents) {
      throw UsageError(fmt::format("with those of topdown, there are more than {} events", kMostEvents),
                       "choose fewer");
    }
    if (plan_.events.empty() || (request_->strict && !plan_.missing.empty())) throw failure();
    if (request_->branches) add_branches();
    if (resolver_.user_only()) plan_.notes.emplace_back(kUserOnlyNote);
    if (request_->purpose == Purpose::sample) plan_.groups = assign_groups(plan_.events, *probe_);
    if (request_->purpose == Purpose::sample && driver_ == Driver::perf) find_spare_counters();
    return std::move(plan_);
  }

 private:
  /// With the reasons that only the request gives.
  Resolution resolve(const Spec& spec) {
    Resolution found = resolver_.resolve(spec);
    if (spec.precise && request_->purpose != Purpose::sample) {
      found.lacking = "precise events are for record, top and pmcd";
    }
    if (found.event.of_waits && request_->purpose == Purpose::trace) {
      found.lacking = "a trace has only what happens on a CPU";
    }
    if (found.lacking.empty() && samples_next_event() && lacks_interrupt(found.event)) {
      found.lacking = "this machine's counters raise no overflow interrupt, so only pmcctl stat can use them";
    }
    if (found.lacking.empty() && request_->purpose == Purpose::trace &&
        !fits_beside_planned({&found.event})) {
      found.lacking = "a trace counts all of its events at once, and no counter is left";
    }
    return found;
  }

  void take(const Spec& spec, const std::vector<Spec>& all) {
    Resolution found = resolve(spec);
    if (found.lacking.empty()) {
      if (found.event.name != spec.full_name()) {
        plan_.notes.push_back(fmt::format("only some cores count {}, so it is called {} and yields no metric",
                                          spec.full_name(), found.event.name));
      }
      add(std::move(found.event), spec);
      return;
    }
    // `all` asks for what there is, so only the loss of every counter is worth a warning.
    const bool optional = spec.preset != nullptr && spec.preset->name == "all" && spec.name != "cycles";
    if (!optional) plan_.missing.push_back({spec.full_name(), found.lacking});
    if (spec.name == "cycles" && !spec.precise && plan_.events.size() < kMostEvents)
      stand_in_for_cycles(spec, all);
  }

  /// Returns why it is not taken, or nothing.
  std::string take_if_offered(const Spec& spec) {
    Resolution found = resolve(spec);
    if (found.lacking.empty()) add(std::move(found.event), spec);
    return found.lacking;
  }

  /// A hybrid's cores may be left out one type at a time, but not single events of level 1.
  std::string take_level1(const std::vector<Spec>& terms) {
    const std::size_t before = plan_.events.size();
    for (const Spec& term : terms) {
      const std::string lacking = take_if_offered(term);
      if (lacking.empty()) continue;
      plan_.events.resize(before);
      return fmt::format("{} is missing, since {}", std::get<TermCode>(term.what).meaning, lacking);
    }
    return "";
  }

  /// Counts that take turns are estimates, so the preset's instructions give way if all else then fits.
  void make_room_for_level1(const std::vector<Spec>& all) {
    const auto spare = std::ranges::find_if(all, [](const Spec& spec) {
      return spec.name == "instructions" && spec.preset != nullptr && spec.preset->name == topdown::kPreset;
    });
    if (spare == all.end() || fits_beside_planned({})) return;
    const std::vector<Event> with_it = plan_.events;
    std::erase_if(plan_.events, [&](const Event& event) { return event.name == spare->full_name(); });
    if (!fits_beside_planned({})) plan_.events = with_it;
  }

  void take_topdown(const Spec& asked, const std::vector<Spec>& all) {
    Spec cycles = asked;
    cycles.name = "cycles";
    cycles.what = find_portable(cycles.name);
    if (!has(cycles.full_name())) {
      plan_.missing.push_back({asked.full_name(), resolve(cycles).lacking});
      return;
    }
    const topdown::Wanted wanted = topdown::wanted_events(asked, *processor_, request_->purpose);
    const std::size_t before = plan_.events.size();
    std::string why_not = wanted.level1.empty() ? "this CPU has no events for its issue slots" : "";
    for (const std::vector<Spec>& terms : wanted.level1) {
      if (std::string lacking = take_level1(terms); !lacking.empty()) why_not = std::move(lacking);
    }
    const bool plain = plan_.events.size() == before;
    if (!plain && request_->purpose == Purpose::count) make_room_for_level1(all);
    if (!why_not.empty()) {
      plan_.notes.push_back(fmt::format("top-down analysis {}: {}",
                                        plain ? "has only plain events" : "leaves out some cores", why_not));
    }
    for (const Spec& spec : plain ? wanted.plain : wanted.optional) {
      const auto* term = std::get_if<TermCode>(&spec.what);
      const auto family_of = [](const Event& event) { return topdown::family_of(event.name); };
      if (term == nullptr || std::ranges::count(plan_.events, term->family, family_of) != 0)
        take_if_offered(spec);
    }
    if (const std::string lacking = wanted.loads ? take_if_offered(*wanted.loads) : ""; !lacking.empty())
      plan_.notes.push_back("explain will not name the loads that are waited for: " + lacking);
  }

  [[nodiscard]] bool samples_next_event() const {
    return request_->purpose == Purpose::sample ||
           (request_->purpose == Purpose::trace && plan_.events.empty());
  }

  /// Some hypervisors emulate the counters and not their interrupt. The module makes its own trial,
  /// and IBS has another interrupt.
  bool lacks_interrupt(const Event& event) {
    if (driver_ != Driver::perf || !request_->try_overflow) return false;
    if (event.software || event.precision() == Encoding::Precision::ibs) return false;
    if (!drops_overflows_) {
      const Resolution cycles = resolver_.resolve({.name = "cycles", .what = find_portable("cycles")});
      drops_overflows_ = cycles.lacking.empty() && probe_->drops_overflows(cycles.event.encodings.front());
    }
    return *drops_overflows_;
  }

  void add_branches() {
    std::string reason;
    for (Event& event : plan_.events) {
      const std::string why_not = resolver_.why_no_branches(event);
      event.branches = why_not.empty();
      if (reason.empty() || (!event.software && !event.branches)) reason = why_not;
    }
    if (std::ranges::none_of(plan_.events, &Event::branches)) {
      throw Error("cannot take branch records: " + reason, "leave out --branches");
    }
  }

  void stand_in_for_cycles(const Spec& cycles, const std::vector<Spec>& all) {
    Spec clock = cycles;
    clock.name = kClockEvent;
    clock.what = find_portable(kClockEvent);
    // Counted time cannot be split by mode, as sampled time can.
    if (request_->purpose == Purpose::count) clock.user = clock.kernel = true;
    Resolution found = resolver_.resolve(clock);
    if (!found.lacking.empty() || has(found.event.name)) return;
    const bool named = std::ranges::any_of(all, [&](const Spec& spec) {
      return spec.preset == nullptr && spec.full_name() == found.event.name;
    });
    if (named) return;
    plan_.notes.push_back(fmt::format("{} stands in for {}", found.event.name, cycles.full_name()));
    add(std::move(found.event), clock);
  }

  void add(Event event, const Spec& spec) {
    if (has(event.name)) return;
    event.sampled = samples_next_event();
    if (event.sampled) set_rate(spec, event);
    if (!event.sampled && event.unit == Unit::nanoseconds && spec.user != spec.kernel) {
      plan_.notes.push_back(event.name + " includes both modes: the kernel splits time only when sampling");
    }
    plan_.events.push_back(std::move(event));
  }

  void set_rate(const Spec& spec, Event& event) {
    const bool own = spec.period != 0 || spec.frequency != 0;
    event.period = own ? spec.period : request_->period;
    if (const topdown::Term* term = topdown::term_of(event.name);
        term != nullptr && term->name == topdown::kReturnsTerm)
      event.period =
          std::max(event.period / kCyclesForEachReturn, std::min(event.period, kLeastReturnsPeriod));
    if (event.period == 0) event.frequency = own ? spec.frequency : request_->frequency;
    event.default_frequency = event.period == 0 && event.frequency == 0;
    if (event.default_frequency) event.frequency = default_frequency(spec);
    if (event.unit == Unit::nanoseconds && event.period != 0 && event.period < kShortestClockPeriod) {
      event.period = kShortestClockPeriod;
      plan_.notes.push_back(
          fmt::format("{}'s period is raised to the least, {} ns", event.name, event.period));
    }
    if (event.of_waits) event.period = std::min<std::uint64_t>(event.period, PMCS_MAX_WAIT_PERIOD);
    if (event.precise() && event.period != 0) {
      event.period = std::max<std::uint64_t>(event.period, PMCS_MIN_PRECISE_PERIOD);
      if (event.precision() == Encoding::Precision::ibs) event.period -= event.period % kIbsPeriodStep;
    }
  }

  std::uint32_t default_frequency(const Spec& spec) {
    const bool of_topdown = spec.preset != nullptr && spec.preset->name == topdown::kPreset;
    const std::uint32_t usual =
        of_topdown && spec.name == "cycles" ? kTopdownCyclesFrequency : kDefaultFrequency;
    const auto [known, fresh] = default_frequencies_.try_emplace(usual);
    std::uint32_t& frequency = known->second;
    if (!fresh) return frequency;
    const std::uint32_t limit = driver_ == Driver::perf ? probe_->highest_sample_rate() : UINT32_MAX;
    frequency = std::min(usual, os::unthrottled_frequency(limit));
    if (frequency < usual) {
      plan_.notes.push_back(
          fmt::format("the default frequency is lowered from {} to {} Hz, as "
                      "kernel.perf_event_max_sample_rate is {}; raise that with sysctl",
                      usual, frequency, limit));
    }
    return frequency;
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return std::ranges::any_of(plan_.events, [&](const Event& event) { return event.name == name; });
  }

  bool fits_beside_planned(const std::vector<const Event*>& more) {
    std::vector<const Event*> together;
    together.reserve(plan_.events.size() + more.size());
    for (const Event& event : plan_.events) together.push_back(&event);
    together.insert(together.end(), more.begin(), more.end());
    return fit_together(together, *probe_);
  }

  /// The first events get them, as far as they go.
  void find_spare_counters() {
    std::vector<const Event*> spares;
    for (Event& event : plan_.events) {
      if (plan_.groups > 1 || event.software || event.precise()) continue;
      spares.push_back(&event);
      event.spare_counter = fits_beside_planned(spares);
      if (!event.spare_counter) spares.pop_back();
    }
  }

  [[nodiscard]] Error failure() const {
    const std::string cause = fmt::to_string(fmt::join(describe_missing(plan_.missing), "; "));
    if (!plan_.events.empty()) return {cause, "choose other events (see pmcctl list), or leave out --strict"};
    return {cause, driver_ == Driver::timer ? "choose cpu-clock" : "choose events that pmcctl list shows"};
  }

  const Request* request_;
  Driver driver_;
  const Processor* processor_;
  Probe* probe_;
  Resolver resolver_;
  std::optional<bool> drops_overflows_;                         ///< Tried at first need.
  std::map<std::uint32_t, std::uint32_t> default_frequencies_;  ///< What each has been lowered to.
  Plan plan_;
};

}  // namespace

Plan plan(const Request& request, Driver driver, const Processor& processor, Probe& probe) {
  const std::vector<Spec> specs = parse_specs(request.events);
  return Planner(request, driver, processor, probe).run(specs);
}

Plan plan(const Request& request, const Capacity& capacity) {
  const bool ask_kernel = capacity.driver == Driver::perf || capacity.driver == Driver::kernel;
  const auto probe = ask_kernel ? make_perf_probe() : make_counter_probe(capacity.cores);
  return plan(request, capacity.driver, *this_processor(), *probe);
}

Needs needs(const Request& request) {
  Needs result{.kernel_driver = request.branches};
  for (const Spec& spec : parse_specs(request.events)) {
    result.kernel_driver = result.kernel_driver || spec.precise;
    result.load_latency = result.load_latency || spec.name == kLoadLatencyEvent;
    result.topdown = result.topdown || std::holds_alternative<TopdownEvents>(spec.what);
    if (spec.kind() == Kind::hardware) {
      result.hardware = true;
    } else if (spec.kind() == Kind::waits) {
      result.waits = true;
    } else if (spec.preset == nullptr || spec.preset->name != "all") {
      (spec.name == kClockEvent ? result.clock : result.software) = true;
    }
  }
  return result;
}

std::vector<std::string> describe_missing(const std::vector<MissingEvent>& missing) {
  std::vector<std::string> lines;
  for (auto first = missing.begin(); first != missing.end(); ++first) {
    const auto same_reason = [&](const MissingEvent& other) { return other.reason == first->reason; };
    if (std::any_of(missing.begin(), first, same_reason)) continue;
    std::vector<std::string> names;
    for (const MissingEvent& event : missing) {
      if (same_reason(event)) names.push_back(event.name);
    }
    lines.push_back(fmt::format("cannot count {}: {}", list_in_words(names), first->reason));
  }
  return lines;
}

}  // namespace pmc::events
