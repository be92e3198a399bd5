// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/wait_source.h"

#include <algorithm>

#include "base/model/error.h"
#include "base/os/cpus.h"
#include "base/os/process_tree.h"
#include "collect/source/rate_control.h"
#include "collect/source/runtime_walker.h"
#include "collect/waits/bpf_hook.h"
#include "collect/waits/record_hook.h"
#include "collect/waits/wait_sampler.h"

namespace pmc::waits {
namespace {

/// Pairs of a thread and a CPU, each of which takes descriptors.
constexpr std::size_t kMostFollowed = 1024;

/// Tells of runtimes to all that walk their frames.
class AllWalkers final : public source::RuntimeWalker {
 public:
  AllWalkers(std::vector<std::shared_ptr<RuntimeWalker>> walkers, std::shared_ptr<ThreadReader> reader)
      : walkers_(std::move(walkers)), reader_(std::move(reader)) {
    std::erase(walkers_, nullptr);
  }

  std::string prepare(pmcs_runtime_kind kind) override {
    for (const std::shared_ptr<RuntimeWalker>& walker : walkers_) {
      if (std::string problem = walker->prepare(kind); !problem.empty()) return problem;
    }
    return {};
  }

  bool set(std::uint64_t start_stack, const pmcs_runtime& runtime) override {
    reader_->set_runtime(start_stack, runtime);
    bool has_room = true;
    for (const std::shared_ptr<RuntimeWalker>& walker : walkers_)
      has_room = walker->set(start_stack, runtime) && has_room;
    return has_room;
  }

 private:
  std::vector<std::shared_ptr<RuntimeWalker>> walkers_;
  std::shared_ptr<ThreadReader> reader_;
};

class WaitSource final : public source::Source, source::RateControl {
 public:
  WaitSource(std::unique_ptr<Source> others, std::unique_ptr<Hook> hook, const source::Settings& settings)
      : settings_(settings),
        event_(std::ranges::find_if(settings.events, &Event::of_waits) - settings.events.begin()),
        others_(std::move(others)),
        hook_(std::move(hook)),
        reader_(std::make_shared<ThreadReader>(settings, hook_->names_v1_cgroups())),
        waits_(*hook_, reader_, settings_, event_) {}

  void wake(os::Poller& poller) override {
    others_->wake(poller);
    hook_->wake(poller);
  }
  void follow(const source::Lineage& lineage) override { waits_.follow(lineage); }
  void start() override {
    others_->start();
    waits_.start();
  }
  void select_group(std::uint32_t group) override { others_->select_group(group); }
  void prepare_to_stop() override { waits_.prepare_to_stop(); }
  void stop() override {
    waits_.stop();
    others_->stop();
  }

  void drain(std::vector<Record>& records) override {
    for (const Record& record : drain_others(records)) waits_.notice(record);
    if (others_->is_midway()) return;
    waits_.drain(records);
    if (!waits_.is_stopped()) return;
    do {
      drain_others(records);
    } while (others_->is_midway());
    waits_.drain_last(records);
  }

  [[nodiscard]] bool is_midway() const override { return others_->is_midway(); }
  [[nodiscard]] std::optional<Nanos> holds_back() const override { return waits_.holds_back(); }

  void report_counters(Nanos time, std::vector<Record>& records) override {
    const std::size_t first = records.size();
    others_->report_counters(time, records);
    renumber(std::span(records).subspan(first));
    waits_.report_counters(time, records);
  }

  [[nodiscard]] std::weak_ptr<source::Device> uploads() const override { return others_->uploads(); }

  [[nodiscard]] std::shared_ptr<source::RuntimeWalker> runtime_walker() const override {
    if (settings_.stacks.mode != source::StackSettings::Mode::unwind) return nullptr;
    std::vector walkers{hook_->runtime_walker()};
    if (!walkers.front() || settings_.events.size() > 1) walkers.push_back(others_->runtime_walker());
    return std::make_shared<AllWalkers>(std::move(walkers), reader_);
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector<std::string> all = others_->notes();
    std::ranges::move(hook_->notes(), std::back_inserter(all));
    if (reader_->kernel()->empty()) {
      all.emplace_back(
          "most waits have the reason 'other', as the kernel hides its addresses; run as root, with "
          "sysctl kernel.kptr_restrict=1 or less");
    }
    return all;
  }

  RateControl* rate_control() override { return this; }
  source::InterruptCost calibrate() override {
    waits_.calibrate();
    return others_->rate_control()->calibrate();
  }
  [[nodiscard]] unsigned stride() const override { return others_->rate_control()->stride(); }

  source::Interrupts interrupts() override {
    source::Interrupts all = others_->rate_control()->interrupts();
    const Hook::Totals totals = hook_->totals();
    all.by_event.resize(settings_.events.size() - 1);
    all.by_event.insert(all.by_event.begin() + event_, totals.taken);
    all.copied_bytes += totals.copied_bytes;
    all.program_time += waits_.time_taken(totals);
    return all;
  }

  bool slow_down(std::uint16_t event, unsigned steps) override {
    if (event != event_) return others_->rate_control()->slow_down(event - (event > event_ ? 1 : 0), steps);
    waits_.slow_down(steps);
    return true;
  }

 private:
  /// Returns the records that it has added.
  std::span<Record> drain_others(std::vector<Record>& records) {
    const std::size_t first = records.size();
    others_->drain(records);
    const std::span added = std::span(records).subspan(first);
    renumber(added);
    return added;
  }

  /// The other source knows nothing of our event.
  void renumber(std::span<Record> records) const {
    const auto shift = [this](auto& kind) {
      if constexpr (requires { kind.event; }) kind.event += kind.event >= event_ ? 1 : 0;
    };
    for (Record& record : records) std::visit(shift, record);
  }

  const source::Settings settings_;
  const std::uint16_t event_;
  std::unique_ptr<Source> others_;
  std::unique_ptr<Hook> hook_;
  std::shared_ptr<ThreadReader> reader_;
  WaitSampler waits_;
};

}  // namespace

source::Settings without_waits(source::Settings settings) {
  std::erase_if(settings.events, [](const Event& event) { return event.of_waits; });
  return settings;
}

std::unique_ptr<Hook> open_perf_hook(const source::Settings& settings, const source::Scope& wanted) {
  if (!settings.scope.whole_machine())
    return open_record_hook(settings,
                            "only single threads are sampled; run as root, or load the kernel module");
  try {
    return open_bpf_hook(settings);
  } catch (const Error& error) {
    // Events that follow threads spare the rest of the machine. They cannot be calibrated for a cap.
    source::Settings own = settings;
    std::size_t threads = 0;
    for (const std::uint32_t pid : wanted.pids) threads += os::threads_of(pid).size();
    if (!settings.cap && threads * os::present_cpus().size() <= kMostFollowed) own.scope = wanted;
    return open_record_hook(own, error.what());
  }
}

std::unique_ptr<source::Source> add_waits(std::unique_ptr<source::Source> others, std::unique_ptr<Hook> hook,
                                          const source::Settings& settings) {
  return std::make_unique<WaitSource>(std::move(others), std::move(hook), settings);
}

}  // namespace pmc::waits
