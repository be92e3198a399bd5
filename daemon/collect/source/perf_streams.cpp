// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_streams.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/perf_event.h"
#include "base/os/perf_records.h"
#include "collect/source/perf_attributes.h"
#include "collect/source/rate_control.h"
#include "collect/source/sideband.h"

namespace pmc::source {
namespace {

/// Less than this is the skew between readings, not a lack of counters.
constexpr double kLeastStarvation = 0.005;

const Encoding* encoding_on(const Event& event, unsigned cpu) {
  for (const Encoding& encoding : event.encodings) {
    if (encoding.cpus.empty() || std::ranges::count(encoding.cpus, cpu) > 0) return &encoding;
  }
  return nullptr;
}

bool counts_everywhere(const Event& event, const Scope& scope) {
  return scope.cpus.empty() && (event.encodings.size() > 1 || event.encodings.front().cpus.empty());
}

ThrottleTracker::Traits throttle_traits(const Settings& settings, const Event& event, const Stream& stream) {
  using Rate = ThrottleTracker::Traits::Rate;
  const bool timer = event.unit == Unit::nanoseconds;
  ThrottleTracker::Traits traits{
      .rate = timer && event.user && event.kernel ? Rate::clock : Rate::measured,
      .follows_thread = stream.tid != kEveryThread,
      .tick = os::tick_length(),
      .timer_period = timer ? static_cast<Nanos>(stream.attributes.sample_period) : 0};
  // A trace has exact periods, and the kernel's other software events count through a throttle.
  if (settings.counter_values || (event.software && !timer)) traits.rate = Rate::none;
  return traits;
}

}  // namespace

std::set<unsigned> first_steps(const Settings& settings, const Event& event) {
  std::set<unsigned> all{0};
  if (!settings.cap || settings.scope.whole_machine()) return all;
  for (unsigned steps = kThreadStride; steps <= kMostSteps; steps += kThreadStride) {
    const Event before = slowed(event, steps - kThreadStride);
    const Event after = slowed(event, steps);
    if (after.frequency != before.frequency || after.period != before.period) all.insert(steps);
  }
  return all;
}

void Stream::turn(bool on) const {
  ioctl((leader ? leader : fd).get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void Stream::turn_off() {
  turn(false);
  throttle.turned_off(os::monotonic_now());
}

PerfStreams::PerfStreams(const Settings& settings, PerfRings& rings)
    : settings_(settings),
      rings_(rings),
      event_states_(settings.events.size()),
      counted_(event_states_.size()),
      enabled_(event_states_.size()) {
  for (const Event& event : settings.events) event_rates_.push_back({.opened = first_steps(settings, event)});
  if (!settings.scope.cgroup.empty()) cgroup_ = open_perf_cgroup(settings.scope.cgroup);
  if (settings.stacks.mode == StackSettings::Mode::unwind) walker_ = std::make_shared<bpf::Walker>();
}

PerfStreams::~PerfStreams() {
  if (!walker_) return;
  for (const auto& [id, stream] : streams_) walker_->remove_event(stream.fd.get());
}

os::Fd PerfStreams::open_event(perf_event_attr& attributes, const Event& event, const Stream& stream) {
  const auto attempt = [&] {
    if (!inherited_) attributes.inherit = 0;
    return os::open_perf_event(attributes, cgroup_ ? cgroup_.get() : stream.tid, static_cast<int>(stream.cpu),
                               (stream.leader ? stream.leader : stream.fd).get(),
                               cgroup_ ? PERF_FLAG_PID_CGROUP : 0);
  };
  os::Fd fd = attempt();
  if (!fd && errno == EINVAL && attributes.inherit && settings_.counter_values && !stream.fd &&
      streams_.empty()) {
    inherited_ = false;  // Before Linux 6.12, an inherited event's samples cannot hold counts.
    fd = attempt();
  }
  if (fd || errno == ESRCH || errno == ENODEV) return fd;  // The thread has ended, or the CPU is offline.
  throw Error("cannot sample " + event.name + ": " +
              (cgroup_ ? os::explain_cgroup_error(errno)
                       : os::explain_perf_error(errno, stream.tid == kEveryThread)));
}

os::Fd PerfStreams::open_leader(const Event& event, const Encoding& encoding, Stream& stream) {
  const Event leader{.name = event.name, .user = event.user, .kernel = event.kernel, .sampled = false};
  perf_event_attr attributes = sampling_attributes(settings_, leader, os::leader_of(encoding));
  attributes.disabled = 1;
  attributes.enable_on_exec = stream.attributes.enable_on_exec;
  stream.attributes.disabled = stream.attributes.enable_on_exec = 0;
  return open_event(attributes, leader, stream);
}

void PerfStreams::add_group_members(Stream& stream) {
  stream.group_events = {stream.event};
  for (std::uint16_t index = 0; index < event_count(); ++index) {
    const Event& event = settings_.events[index];
    const Encoding* encoding = encoding_on(event, stream.cpu);
    if (event.sampled || encoding == nullptr) continue;
    perf_event_attr attributes = sampling_attributes(settings_, event, *encoding);
    if (os::Fd member = open_event(attributes, event, stream)) {
      stream.members.push_back(std::move(member));
      stream.group_events.push_back(index);
    }
  }
}

bool PerfStreams::open_stream(Stream stream, bool from_exec) {
  const Event event = slowed(settings_.events[stream.event], stream.steps);
  const Encoding* encoding = encoding_on(event, stream.cpu);
  if (!event.sampled || encoding == nullptr) return true;
  stream.attributes = sampling_attributes(settings_, event, *encoding);
  stream.attributes.enable_on_exec =
      from_exec && stream.steps == 0 && (event.group == 0 || event.group == kEveryGroup);
  if (encoding->leader_config != 0) {
    stream.leader = open_leader(event, *encoding, stream);
    if (!stream.leader) return false;
  }
  stream.fd = open_event(stream.attributes, event, stream);
  if (!stream.fd) return false;
  stream.throttle = ThrottleTracker(throttle_traits(settings_, event, stream));
  add_group_members(stream);
  rings_.connect(stream.fd.get(), stream.cpu);
  if (walker_ && (!event.precise() || (stream.attributes.sample_type & PERF_SAMPLE_CALLCHAIN) != 0))
    walker_->add_event(stream.fd.get(), stream.cpu, stream.tid != kEveryThread);
  std::uint64_t id = 0;
  ioctl(stream.fd.get(), PERF_EVENT_IOC_ID, &id);
  if (selected(stream)) stream.turn(true);
  streams_.emplace(id, std::move(stream));
  return true;
}

void PerfStreams::open(pid_t tid, unsigned cpu, bool from_exec) {
  if (!settings_.scope.has_cpu(cpu)) return;
  for (std::uint16_t index = 0; index < event_count(); ++index) {
    for (const unsigned steps : event_rates_[index].opened) {
      if (!open_stream({.event = index, .steps = steps, .tid = tid, .cpu = cpu}, from_exec)) return;
    }
  }
}

bool PerfStreams::slow_down(std::uint16_t event, unsigned steps) {
  Rates& rates = event_rates_.at(event);
  std::map<std::pair<pid_t, unsigned>, Stream*> leaving;
  for (auto& [id, stream] : streams_) {
    if (stream.event == event && stream.steps == rates.steps) leaving[{stream.tid, stream.cpu}] = &stream;
  }
  const auto is_coming = [&](const Stream& stream) { return stream.event == event && stream.steps == steps; };
  if (!rates.opened.contains(steps)) {
    if (!settings_.scope.whole_machine()) return false;
    try {
      for (const auto& [place, old] : leaving)
        open_stream({.event = event, .steps = steps, .tid = old->tid, .cpu = old->cpu}, false);
    } catch (const Error&) {
      close(is_coming);
      return false;
    }
    rates.opened.insert(steps);
  }
  rates.steps = steps;
  // Each pair changes over by itself, so that no CPU goes uncounted for long.
  for (auto& [id, stream] : streams_) {
    if (!is_coming(stream) || !selected(stream)) continue;
    if (auto old = leaving.extract({stream.tid, stream.cpu})) old.mapped()->turn_off();
    stream.turn(true);
  }
  for (const auto& [place, old] : leaving) old->turn_off();
  return true;
}

void PerfStreams::close(const std::function<bool(const Stream&)>& ended) {
  for (auto at = streams_.begin(); at != streams_.end();) {
    if (ended(at->second)) {
      enabled_[at->second.event] += static_cast<Nanos>(read_stream(at->second, os::monotonic_now()).running);
      last_found_ = nullptr;
      if (walker_) walker_->remove_event(at->second.fd.get());
      at = streams_.erase(at);
    } else {
      ++at;
    }
  }
}

bool PerfStreams::selected(const Stream& stream) const {
  const std::uint32_t group = settings_.events[stream.event].group;
  return group_ != kNoGroup && (group == group_ || group == kEveryGroup) &&
         stream.steps == event_rates_[stream.event].steps;
}

void PerfStreams::select(std::uint32_t group) {
  const bool by_exec = group_ == kNoGroup && settings_.scope.before_exec;
  const std::uint32_t before = std::exchange(group_, group);
  // All that leave go first, so that those that come find their counters free.
  for (auto& [id, stream] : streams_) {
    if (selected(stream) || stream.steps != event_rates_[stream.event].steps) continue;
    if (group == kNoGroup || settings_.events[stream.event].group == before) {
      stream.turn_off();
    } else {
      stream.turn(false);
    }
  }
  for (auto& [id, stream] : streams_) {
    if (selected(stream) && !by_exec) stream.turn(true);
  }
}

Stream* PerfStreams::find(std::uint64_t id) {
  if (last_found_ == nullptr || last_found_->first != id) {
    const auto found = streams_.find(id);
    if (found == streams_.end()) return nullptr;
    last_found_ = &*found;
  }
  return &last_found_->second;
}

void PerfStreams::take_throttle(std::uint64_t id, bool throttled, Nanos time) {
  Stream* stream = find(id);
  if (stream == nullptr) return;
  if (throttled) {
    stream->throttle.throttle(time);
    cpus_[stream->cpu].paused.insert(id);
  } else {
    stream->throttle.unthrottle(time);
    cpus_[stream->cpu].paused.erase(id);
  }
}

void PerfStreams::take_switch(unsigned cpu, const ContextSwitch& change) {
  using Running = ThrottleTracker::Running;
  const Running running = change.leaves ? Running::other : change.tid == 0 ? Running::idle : Running::code;
  cpus_[cpu].last_switch = change.time;
  std::erase_if(cpus_[cpu].paused, [&](std::uint64_t id) {
    Stream* stream = find(id);
    if (stream == nullptr) return true;
    stream->throttle.switch_to(running, change.tid, change.time);
    stream->throttle.use_rate(rates_.rate_of({id, change.tid}));
    return !stream->throttle.paused();
  });
}

void PerfStreams::compensate(std::uint64_t id, Stream& stream, Sample& sample) {
  stream.throttle.weigh(sample, cpus_[stream.cpu].last_switch);
  if (!stream.throttle.paused()) return;
  stream.throttle.use_rate(rates_.rate_of({id, sample.tid}));
  switches_.watch(stream.cpu, static_cast<pid_t>(sample.tid), sample.time);
  if (settings_.events[stream.event].spare_counter && stream.throttle.persistent()) {
    rates_.watch({id, sample.tid}, stream.attributes, stream.cpu, sample.time);
  }
}

void PerfStreams::update_watches(Nanos now) {
  switches_.expire(now);
  rates_.update(now);
}

void PerfStreams::change_frequency(std::uint16_t event) {
  const Event& changed = settings_.events[event];
  for (auto& [id, stream] : streams_) {
    if (stream.event != event) continue;
    // The field holds a frequency or a period, whichever the stream was opened with.
    std::uint64_t value =
        sampling_attributes(settings_, slowed(changed, stream.steps), changed.encodings.front())
            .sample_period;
    if (ioctl(stream.fd.get(), PERF_EVENT_IOC_PERIOD, &value) == 0) stream.attributes.sample_period = value;
  }
  event_states_[event].new_frequency = changed.frequency;
}

PerfReading PerfStreams::read_stream(Stream& stream, Nanos time) {
  event_states_[stream.event].throttled += stream.throttle.take_throttled_time(time);
  std::array<std::byte, 2048> buffer{};
  const ssize_t got = read(stream.fd.get(), buffer.data(), buffer.size());
  if (got <= 0) return {};
  ByteCursor fields(ByteSpan(buffer).first(static_cast<std::size_t>(got)));
  std::vector<std::uint64_t> values;
  const PerfReading now = decode_reading(fields, stream.attributes.read_format, values);
  const PerfReading before = std::exchange(stream.reported, now);
  if (!values.empty())
    counted_[stream.event] +=
        count_advance(std::exchange(stream.reported_count, values[0]), values[0]).value_or(0);
  event_states_[stream.event].lost += now.lost - before.lost;
  const auto advance = [](std::uint64_t to, std::uint64_t from) { return to > from ? to - from : 0; };
  return {advance(now.enabled, before.enabled), advance(now.running, before.running)};
}

Nanos PerfStreams::followed() const {
  std::map<std::uint32_t, Nanos> groups;
  for (std::uint16_t index = 0; index < event_count(); ++index) {
    Nanos& longest = groups[settings_.events[index].group];
    longest = std::max(longest, enabled_[index]);
  }
  Nanos in_turns = 0;
  for (const auto& [group, time] : groups) in_turns += group == kEveryGroup ? 0 : time;
  return std::max(in_turns, groups[kEveryGroup]);
}

void PerfStreams::report_counters(Nanos time, std::vector<Record>& records) {
  // A CPU's stream should run whenever it is enabled. A thread's streams are all enabled while it
  // runs on any CPU, so between them they should run for as long as one is enabled.
  std::vector<double> ran(event_states_.size());
  std::map<std::tuple<std::uint16_t, unsigned, std::int64_t>, std::uint64_t> enabled;
  for (auto& [id, stream] : streams_) {
    const PerfReading advance = read_stream(stream, time);
    ran[stream.event] += static_cast<double>(advance.running);
    std::uint64_t& longest =
        enabled[{stream.event, stream.steps, stream.tid == kEveryThread ? stream.cpu : stream.tid}];
    longest = std::max(longest, advance.enabled);
  }
  std::vector<double> wanted(event_states_.size());
  for (const auto& [key, duration] : enabled) wanted[std::get<0>(key)] += static_cast<double>(duration);

  for (std::uint16_t index = 0; index < event_count(); ++index) {
    const Event& event = settings_.events[index];
    enabled_[index] += static_cast<Nanos>(wanted[index]);
    const EventState state = std::exchange(event_states_[index], {});
    if (state.lost > 0) records.emplace_back(Loss{time, index, LossReason::ring_full, state.lost});
    if (state.throttled > 0 || state.new_frequency != 0) {
      records.emplace_back(Throttle{time, index, state.throttled, state.new_frequency});
    }
    const bool comparable = settings_.scope.whole_machine() || counts_everywhere(event, settings_.scope);
    if (!event.software && comparable && ran[index] < wanted[index] * (1 - kLeastStarvation)) {
      records.emplace_back(Starvation{time, index, 1 - ran[index] / wanted[index]});
    }
  }
}

}  // namespace pmc::source
