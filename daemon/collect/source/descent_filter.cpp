// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/descent_filter.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/model/wait.h"
#include "base/os/clock.h"
#include "base/os/process_tree.h"
#include "collect/source/lineage.h"

namespace pmc::source {
namespace {

/// The CPU time for each of an event's samples, if it is sampled by time.
std::optional<Nanos> time_per_sample(const Event& event) {
  if (event.of_waits) return std::nullopt;
  const bool clock = event.unit == Unit::nanoseconds;
  if (event.period != 0) return clock ? std::optional(static_cast<Nanos>(event.period)) : std::nullopt;
  if (event.frequency == 0 || (event.software && !clock)) return std::nullopt;
  return kSecond / event.frequency;
}

class DescentFilter final : public Source {
 public:
  DescentFilter(std::unique_ptr<Source> inner, const Settings& settings)
      : inner_(std::move(inner)),
        roots_(settings.scope.pids),
        older_children_(os::with_descendants(roots_)),
        lineage_(settings.scope),
        used_before_(os::usage_of_trees(roots_).both()) {
    for (const Event& event : settings.events) events_.push_back({time_per_sample(event)});
    for (const std::uint32_t pid : roots_) std::erase(older_children_, pid);
    inner_->follow(lineage_);
  }

  void wake(os::Poller& poller) override { inner_->wake(poller); }
  void start() override { inner_->start(); }
  void select_group(std::uint32_t group) override { inner_->select_group(group); }
  [[nodiscard]] std::weak_ptr<Device> uploads() const override { return inner_->uploads(); }
  [[nodiscard]] std::shared_ptr<RuntimeWalker> runtime_walker() const override {
    return inner_->runtime_walker();
  }
  RateControl* rate_control() override { return inner_->rate_control(); }
  [[nodiscard]] std::vector<std::string> notes() const override { return inner_->notes(); }

  void prepare_to_stop() override { inner_->prepare_to_stop(); }
  [[nodiscard]] std::optional<Nanos> holds_back() const override { return inner_->holds_back(); }

  void stop() override {
    inner_->stop();
    stopped_ = true;
  }

  // A fork is in its ring before the child runs. So the descent is known for all that happened before
  // this drain began, and what is newer waits for the next one.
  void drain(std::vector<Record>& records) override {
    const Nanos known_until = stopped_ ? INT64_MAX : os::monotonic_now();
    std::vector<Record> fresh = std::exchange(held_, {});
    // The lineage needs the records of all rings in one order.
    do {
      inner_->drain(fresh);
    } while (inner_->is_midway());
    std::vector<std::pair<Nanos, Record*>> order;
    order.reserve(fresh.size());
    for (Record& record : fresh) order.emplace_back(time_of(record), &record);
    std::ranges::sort(order);

    for (const auto& [time, record] : order) {
      if (time >= known_until) {
        held_.push_back(std::move(*record));
      } else if (std::visit([this](auto& kind) { return admit(kind); }, *record)) {
        records.push_back(std::move(*record));
      }
    }
    rescan();
  }

  void report_counters(Nanos time, std::vector<Record>& records) override {
    std::vector<Record> reported;
    inner_->report_counters(time, reported);
    for (Record& record : reported) {
      if (auto* loss = std::get_if<Loss>(&record)) limit_to_ours(*loss);
      records.push_back(std::move(record));
    }
  }

 private:
  struct EventState {
    std::optional<Nanos> time_per_sample;
    std::uint64_t taken = 0;  ///< Passed on, or counted as lost.
  };

  template <typename Kind>
  bool admit(const Kind& record) {
    if constexpr (requires { lineage_.apply(record); }) lineage_.apply(record);
    if constexpr (requires { record.pid; }) return lineage_.includes(record.pid);
    return true;
  }

  bool admit(Sample& sample) {
    std::uint64_t& dropped = dropped_[sample.cpu];
    if (!lineage_.includes(sample.pid)) {
      dropped += wait_of(sample.flags) == Wait::none ? 1 : 0;
      return false;
    }
    // So that a gap still means a loss. Waits have no sequence.
    if (wait_of(sample.flags) == Wait::none) sample.sequence -= dropped;
    events_.at(sample.event).taken += 1;
    return true;
  }

  bool admit(SidebandLoss& loss) {
    if (loss.tasks) lineage_.forget_ended();
    rescan_wanted_ = rescan_wanted_ || loss.tasks || (loss.names && lineage_.awaits_exec());
    rescan();
    return true;
  }

  /// Reads the descent from /proc, in at most a twentieth of the draining thread's time.
  void rescan() {
    if (!rescan_wanted_) return;
    const Nanos now = os::monotonic_now();
    if (now < next_rescan_) return;
    const Nanos used = os::read_clock(CLOCK_THREAD_CPUTIME_ID);
    const std::vector<std::uint32_t> older = os::with_descendants(older_children_);
    const std::set<std::uint32_t> outside(older.begin(), older.end());
    for (const std::uint32_t pid : os::with_descendants(roots_)) {
      if (!outside.contains(pid)) lineage_.add(pid);
    }
    rescan_wanted_ = false;
    next_rescan_ = now + 20 * (os::read_clock(CLOCK_THREAD_CPUTIME_ID) - used);
  }

  /// Nobody knows whose samples a full ring has lost, but ours are no more than our CPU time allows.
  void limit_to_ours(Loss& loss) {
    EventState& event = events_.at(loss.event);
    if (!event.time_per_sample) return;
    const Nanos used = os::usage_of_trees(roots_).both() - used_before_;
    if (used < 0) return;  // A process has ended, and taken its figures with it.
    const auto most = static_cast<std::uint64_t>((used + os::kUsageResolution) / *event.time_per_sample);
    // Our orphans' time is unknown, so a loss is never made to vanish.
    loss.samples = std::min(loss.samples, most > event.taken ? most - event.taken : 1);
    event.taken += loss.samples;
  }

  std::unique_ptr<Source> inner_;
  std::vector<std::uint32_t> roots_;
  std::vector<std::uint32_t> older_children_;  ///< They began before we did, so they are not in the scope.
  Lineage lineage_;
  Nanos used_before_;
  std::vector<EventState> events_;
  std::unordered_map<std::uint32_t, std::uint64_t> dropped_;  ///< Other processes' samples, by CPU.
  std::vector<Record> held_;
  bool rescan_wanted_ = false;
  Nanos next_rescan_ = 0;
  bool stopped_ = false;
};

}  // namespace

std::unique_ptr<Source> filter_by_descent(std::unique_ptr<Source> whole_cpus, const Settings& settings) {
  if (settings.scope.whole_machine()) return whole_cpus;
  return std::make_unique<DescentFilter>(std::move(whole_cpus), settings);
}

}  // namespace pmc::source
