// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/kmod_source.h"

#include <pmcsample/stacks.h>

#include <sys/stat.h>

#include <atomic>
#include <cerrno>

#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "base/os/file.h"
#include "base/os/perf_event.h"
#include "base/os/shared_map.h"
#include "code/unwind/machine.h"
#include "collect/source/calibration.h"
#include "collect/source/descent_filter.h"
#include "collect/source/kmod_decode.h"
#include "collect/source/ring_size.h"
#include "collect/source/ring_turns.h"
#include "collect/source/runtime_walker.h"
#include "collect/source/sideband.h"
#include "collect/waits/module_hook.h"
#include "collect/waits/wait_source.h"

namespace pmc::source {
namespace {

/// As often as the module audits its counters by itself.
constexpr Nanos kDisturbancePoll = 500 * kMillisecond;

pmcs_encoding module_encoding(const Encoding& encoding, pmcs_backend_id backend) {
  if (backend != PMCS_BACKEND_MSR) {
    const bool ibs = encoding.precision == Encoding::Precision::ibs;
    // On arm64 the module takes one encoding for all cores, and a raw event goes to each one's own PMU.
    const bool any_pmu = unwind::kThisMachine.is_arm64() && !encoding.cpus.empty();
    return {.flags = PMCS_ENCODING_VALID | (ibs ? PMCS_ENCODING_IBS : 0),
            .perf_type = any_pmu ? std::uint32_t{PERF_TYPE_RAW} : encoding.perf_type,
            .config = encoding.perf_config,
            .least_latency = static_cast<std::uint16_t>(encoding.perf_config1)};
  }
  return {.flags = PMCS_ENCODING_VALID | (encoding.paired ? PMCS_ENCODING_PAIRED : 0),
          .config = encoding.select,
          .general_mask = encoding.general_counters,
          .fixed_mask = encoding.fixed_counter < 0 ? 0 : 1U << static_cast<unsigned>(encoding.fixed_counter)};
}

pmcs_event module_event(const Event& event, pmcs_backend_id backend, bool exact_period) {
  pmcs_event result{.flags = (event.user ? PMCS_EVENT_USER : 0) | (event.kernel ? PMCS_EVENT_KERNEL : 0),
                    .groups = event.group == kEveryGroup ? PMCS_EVERY_GROUP : 1ULL << event.group};
  if (event.branches) result.flags |= PMCS_EVENT_BRANCHES;
  if (event.precise()) result.flags |= PMCS_EVENT_PRECISE;
  if (!event.sampled) {
    result.flags |= PMCS_EVENT_COUNT_ONLY;
  } else if (event.period == 0) {
    result.frequency = event.frequency;
  } else {
    result.period = event.period;
    if (exact_period) result.flags |= PMCS_EVENT_EXACT_PERIOD;
  }
  for (const Encoding& encoding : event.encodings) {
    std::span(result.encodings)[encoding.core_type % PMCS_MAX_CORE_TYPES] =
        module_encoding(encoding, backend);
  }
  return result;
}

std::uint64_t precise_events(const std::vector<Event>& events) {
  std::uint64_t bits = 0;
  for (std::size_t event = 0; event < events.size(); ++event)
    bits |= events[event].precise() ? 1ULL << event : 0;
  return bits;
}

std::uint64_t cgroup_id(const std::string& name) {
  struct stat folder {};
  if (!name.empty()) fstat(open_cgroup(name).get(), &folder);
  return folder.st_ino;
}

/// Returns the size of each ring.
std::size_t configure(const Device& device, pmcs_backend_id backend, const Settings& settings) {
  std::vector<pmcs_event> events;
  for (const Event& event : settings.events)
    events.push_back(module_event(event, backend, settings.counter_values));
  const std::vector<unsigned>& cpus = settings.scope.cpus;
  std::vector<std::uint8_t> cpu_mask(cpus.empty() ? 0 : cpus.back() / 8 + 1);
  for (const unsigned cpu : cpus) cpu_mask[cpu / 8] |= 1U << (cpu % 8);

  pmcs_config config{.size = sizeof config,
                     .flags = (settings.counter_values ? PMCS_CONFIG_VALUES : 0) |
                              (os::guests_own_the_pmu() ? PMCS_CONFIG_HOST_ONLY : 0),
                     .backend = backend,
                     .ring_bytes = static_cast<std::uint32_t>(sample_ring_bytes(settings.stacks)),
                     .event_size = sizeof(pmcs_event),
                     .event_count = static_cast<std::uint32_t>(events.size()),
                     .events = pointer_bits(events.data()),
                     .cgroup_id = cgroup_id(settings.scope.cgroup),
                     .cpu_mask = pointer_bits(cpu_mask.data()),
                     .cpu_mask_bytes = static_cast<std::uint32_t>(cpu_mask.size())};
  if (device.try_call(PMCS_IOC_CONFIGURE, &config)) return config.ring_bytes;
  if (config.reason == PMCS_REASON_NONE) {
    throw Error("the module refuses its configuration: " + os::error_text(errno), "see dmesg");
  }
  const bool one_event = config.bad_event < events.size();
  throw Error((one_event ? settings.events[config.bad_event].name + ": " : "") +
              explain_reason(config.reason));
}

void set_stacks(const Device& device, const StackSettings& stacks) {
  if (stacks.mode == StackSettings::Mode::none) return;
  const bool unwinds = stacks.mode == StackSettings::Mode::unwind;
  pmcs_stack_config config{
      .size = sizeof config,
      .flags = PMCS_STACKS_WITH_TOP | PMCS_STACKS_WITH_PRECISE | (unwinds ? PMCS_STACKS_WITH_RUNTIMES : 0),
      .mode = unwinds ? PMCS_STACKS_UNWIND : PMCS_STACKS_FP,
      .depth = stacks.depth,
      .slice_bytes = stacks.bytes.value_or(PMCS_MAX_SLICE_BYTES) & ~7U};
  device.call(PMCS_IOC_SET_STACKS, &config, "take call stacks");
}

class ModuleWalker final : public RuntimeWalker {
 public:
  explicit ModuleWalker(std::weak_ptr<Device> device) : device_(std::move(device)) {}

  bool set(std::uint64_t start_stack, const pmcs_runtime& runtime) override {
    pmcs_runtime_upload upload{.size = sizeof upload, .start_stack = start_stack, .runtime = runtime};
    const std::shared_ptr<Device> device = device_.lock();
    return !device || device->try_call(PMCS_IOC_SET_RUNTIME, &upload);
  }

 private:
  std::weak_ptr<Device> device_;
};

class KmodSource final : public Source, RateControl {
 public:
  KmodSource(std::shared_ptr<Device> device, pmcs_backend_id backend, const Settings& settings)
      : device_(std::move(device)),
        next_poll_(backend == PMCS_BACKEND_MSR ? 0 : INT64_MAX),
        events_(settings.events),
        reported_(settings.events.size()) {
    os::allow_many_files();
    sideband_.follow_machine();
    ring_bytes_ = configure(*device_, backend, settings);
    set_stacks(*device_, settings.stacks);
    if (settings.stacks.mode == StackSettings::Mode::unwind) uploads_ = device_;
    for (const unsigned cpu : os::possible_cpus()) {
      os::SharedMap map(device_->fd(), page_bytes_ + ring_bytes_, PMCS_RING_OFFSET(cpu));
      if (map) {
        rings_.push_back({std::move(map), KmodDecoder(settings.events.size(), waits_.get(),
                                                      precise_events(settings.events))});
      } else if (errno != ENXIO) {
        throw Error("cannot map the module's rings: " + os::error_text(errno), "check ulimit -v");
      }
    }
  }

  /// Its rings' samples of waits go there.
  [[nodiscard]] const waits::SharedWaits& waits() const { return waits_; }

  void wake(os::Poller& poller) override {
    sideband_.wake(poller);
    poller.watch(device_->fd());
  }
  void start() override { device_->call(PMCS_IOC_START, nullptr, "start"); }
  void stop() override { device_->call(PMCS_IOC_STOP, nullptr, "stop"); }
  void select_group(std::uint32_t group) override {
    pmcs_group choice{.size = sizeof choice, .group = group};
    device_->call(PMCS_IOC_SELECT_GROUP, &choice, "rotate events");
  }
  [[nodiscard]] std::weak_ptr<Device> uploads() const override { return uploads_; }
  [[nodiscard]] std::shared_ptr<RuntimeWalker> runtime_walker() const override {
    return uploads_.expired() ? nullptr : std::make_shared<ModuleWalker>(uploads_);
  }

  void drain(std::vector<Record>& records) override {
    sideband_.drain(records);
    turns_.take(rings_.size(), [&](std::size_t index) {
      Ring& ring = rings_[index];
      auto* page = reinterpret_cast<pmcs_ring_page*>(ring.map.data());
      const std::uint64_t head = std::atomic_ref(page->head).load(std::memory_order_acquire);
      const std::uint64_t tail = page->tail;
      ring.decoder.decode({ring.map.data() + page_bytes_, ring_bytes_}, tail, head, records);
      std::atomic_ref(page->tail).store(head, std::memory_order_release);
      return head - tail;
    });
    if (const Nanos now = os::monotonic_now(); now >= next_poll_) {
      next_poll_ = now + kDisturbancePoll;
      read_stats(now, {}, records);
    }
  }

  [[nodiscard]] bool is_midway() const override { return turns_.is_midway(); }

  void report_counters(Nanos time, std::vector<Record>& records) override {
    std::vector<pmcs_event_stats> totals(reported_.size());
    read_stats(time, totals, records);
    for (std::size_t event = 0; event < totals.size(); ++event) {
      append_difference(time, static_cast<std::uint16_t>(event), reported_[event], totals[event], records);
    }
    reported_ = std::move(totals);
  }

  RateControl* rate_control() override { return this; }
  // The module cannot time the way into its handler and back. A timer's bare interrupt takes about as long.
  InterruptCost calibrate() override { return calibrate_interrupts({}, false); }

  Interrupts interrupts() override {
    std::vector<pmcs_event_stats> totals(events_.size());
    Interrupts result{.handler_time = static_cast<Nanos>(ask_for_stats(totals).handler_ns)};
    for (const pmcs_event_stats& total : totals) result.by_event.push_back(total.taken + total.filtered);
    return result;
  }

  bool slow_down(std::uint16_t event, unsigned steps) override {
    const Event slower = slowed(events_.at(event), steps);
    pmcs_rate rate{.size = sizeof rate,
                   .event = event,
                   .frequency = slower.period == 0 ? slower.frequency : 0,
                   .period = slower.period};
    return device_->try_call(PMCS_IOC_SET_RATE, &rate);
  }

 private:
  struct Ring {
    os::SharedMap map;
    KmodDecoder decoder;
  };

  pmcs_stats ask_for_stats(std::span<pmcs_event_stats> totals) {
    pmcs_stats stats{.size = sizeof stats,
                     .cpu = PMCS_ALL_CPUS,
                     .events = pointer_bits(totals.data()),
                     .event_size = sizeof(pmcs_event_stats),
                     .event_count = static_cast<std::uint32_t>(totals.size())};
    device_->call(PMCS_IOC_STATS, &stats, "give its statistics");
    return stats;
  }

  /// Fills in the totals, and appends any new Disturbance.
  void read_stats(Nanos time, std::span<pmcs_event_stats> totals, std::vector<Record>& records) {
    const pmcs_stats stats = ask_for_stats(totals);
    // The module keeps only the last one's span. Others lie after the read before, which audited every CPU.
    if (stats.disturbances > last_stats_.disturbances) {
      const bool several = stats.disturbances > last_stats_.disturbances + 1 && last_stats_.time != 0;
      const std::uint64_t from =
          several ? std::min<std::uint64_t>(stats.disturbed_from, last_stats_.time) : stats.disturbed_from;
      records.emplace_back(
          Disturbance{time, static_cast<Nanos>(std::max<std::uint64_t>(from, last_stats_.disturbed_until)),
                      static_cast<Nanos>(stats.disturbed_until)});
    }
    last_stats_ = stats;
  }

  static void append_difference(Nanos time, std::uint16_t event, const pmcs_event_stats& before,
                                const pmcs_event_stats& now, std::vector<Record>& records) {
    const std::uint64_t lost = (now.taken - now.stored) - (before.taken - before.stored);
    const std::uint64_t no_room = now.lost[PMCS_LOSS_RING_FULL] - before.lost[PMCS_LOSS_RING_FULL];
    if (no_room > 0) records.emplace_back(Loss{time, event, LossReason::ring_full, no_room});
    if (lost > no_room) records.emplace_back(Loss{time, event, LossReason::ring_busy, lost - no_room});
    const auto throttled = static_cast<Nanos>(now.backoff_ns - before.backoff_ns);
    if (throttled > 0) records.emplace_back(Throttle{time, event, throttled});
    const auto starved = static_cast<double>(static_cast<Nanos>(now.starved_ns - before.starved_ns));
    const auto active = static_cast<double>(static_cast<Nanos>(now.active_ns - before.active_ns));
    if (starved > 0)
      records.emplace_back(Starvation{time, event, starved / (starved + std::max(active, 0.0))});
  }

  std::shared_ptr<Device> device_;
  std::weak_ptr<Device> uploads_;
  Nanos next_poll_;
  pmcs_stats last_stats_{};
  Sideband sideband_;
  std::size_t page_bytes_ = static_cast<std::size_t>(getpagesize());
  std::size_t ring_bytes_ = 0;
  waits::SharedWaits waits_ = std::make_shared<waits::SharedWaits::element_type>();
  std::vector<Ring> rings_;
  RingTurns turns_;
  std::vector<Event> events_;
  std::vector<pmcs_event_stats> reported_;
};

}  // namespace

std::unique_ptr<Source> open_kmod_source(const std::shared_ptr<Device>& device, pmcs_backend_id backend,
                                         const Settings& settings) {
  Settings rest = waits::without_waits(settings);
  const bool with_waits = rest.events.size() < settings.events.size();
  if (rest.events.empty()) {
    // A session needs an event, and this one costs nothing.
    rest.events = {{.name = "timer", .sampled = false}};
    backend = PMCS_BACKEND_TIMER;
  }
  auto module = std::make_unique<KmodSource>(device, backend, rest);
  std::unique_ptr<waits::Hook> hook = with_waits ? waits::open_module_hook(device, module->waits()) : nullptr;
  std::unique_ptr<Source> source = std::move(module);
  Settings wide = settings;
  wide.scope.pids.clear();
  if (hook) source = waits::add_waits(std::move(source), std::move(hook), wide);
  // The module's own filter knows a fixed set of processes, and not the children that they start.
  return filter_by_descent(std::move(source), settings);
}

}  // namespace pmc::source
