// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/bpf_hook.h"

#include <sys/ioctl.h>

#include <cerrno>
#include <mutex>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "base/os/file.h"
#include "base/os/perf_event.h"
#include "base/os/shared_map.h"
#include "base/text/fields.h"
#include "collect/bpf/python_frames.h"
#include "collect/bpf/wait_maps.h"
#include "collect/naming/io_pool.h"
#include "collect/source/runtime_walker.h"
#include "collect/source/sideband.h"
#include "collect/waits/kernel_index.h"
#include "collect/waits/stack_rings.h"

namespace pmc::waits {
namespace {

class HookWalker final : public source::RuntimeWalker {
 public:
  explicit HookWalker(std::weak_ptr<const bpf::Object> object) : object_(std::move(object)) {}

  bool set(std::uint64_t start_stack, const pmcs_runtime& runtime) override {
    const std::shared_ptr<const bpf::Object> object = object_.lock();
    return !object || bpf::set_layout(object.get(), start_stack, runtime);
  }

 private:
  std::weak_ptr<const bpf::Object> object_;
};

/// The registers of all threads, which are read together when the first is asked for.
class ThreadList {
 public:
  explicit ThreadList(std::weak_ptr<const bpf::Object> object) : object_(std::move(object)) {}

  std::optional<pmcs_thread> find(std::uint32_t tid) {
    std::call_once(once_, [this] { read_all(); });
    const auto found = threads_.find(tid);
    return found != threads_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  void read_all() {
    const std::shared_ptr<const bpf::Object> object = object_.lock();
    const os::Fd list = object ? object->iterate("list_threads") : os::Fd();
    std::array<pmcs_thread, 64> part{};
    // The kernel gives whole entries to a read of whole entries.
    for (ssize_t got = 0; list && (got = read(list.get(), part.data(), sizeof part)) > 0;) {
      for (const pmcs_thread& thread : std::span(part).first(got / sizeof(pmcs_thread)))
        threads_.emplace(thread.tid, thread);
    }
  }

  std::weak_ptr<const bpf::Object> object_;
  std::once_flag once_;
  std::unordered_map<std::uint32_t, pmcs_thread> threads_;
};

os::Fd attach_kprobe(const std::string& function, int program) {
  const auto type =
      text::as_number<std::uint32_t>(os::read_line("/sys/bus/event_source/devices/kprobe/type"));
  if (!type || function.empty())
    throw Error("this kernel has no kprobes", "load the kernel module, or use Linux 6.15 or later");
  perf_event_attr attributes{.type = *type, .size = sizeof attributes};
  attributes.kprobe_func = reinterpret_cast<std::uintptr_t>(function.c_str());
  os::Fd probe = os::open_perf_event(attributes, -1, static_cast<int>(os::online_cpus().front()));
  return probe && ioctl(probe.get(), PERF_EVENT_IOC_SET_BPF, program) == 0 ? std::move(probe) : os::Fd();
}

class BpfHook final : public Hook {
 public:
  explicit BpfHook(const source::Settings& settings)
      : places_(find_switch_places()),
        object_(std::make_shared<bpf::Object>(
            bpf::Object::File::waits, bpf::Object::Sizes{{"waiters", slots_}, {"cpus", cpu_limit_}},
            places_.has_tracepoint ? "after_switch" : "at_finish_task_switch")),
        waiters_(object_->fd("waiters"), slots_ * sizeof(pmcs_waiter), 0),
        cpus_(object_->fd("cpus"), cpu_limit_ * sizeof(pmc_bpf_wait_cpu), 0),
        rules_(object_->fd("rules"), sizeof(pmc_bpf_wait_rules), 0),
        rings_(settings, PERF_COUNT_SW_BPF_OUTPUT, PERF_SAMPLE_RAW),
        has_cgroup_(!settings.scope.cgroup.empty()) {
    if (!waiters_ || !cpus_ || !rules_) throw Error("its table cannot be mapped", "check ulimit -v");
    shared().slot_mask = slots_ - 1;
    hotplug_.follow_machine();
    for (const unsigned cpu : os::online_cpus()) open_outputs(cpu);
    // Only now can another hook still be chosen. The programs do nothing until it is turned on.
    attach();
  }

  void wake(os::Poller& poller) override {
    rings_.wake(poller);
    hotplug_.wake(poller);
  }

  Nanos turn_on(Nanos period) override {
    if (links_.empty()) attach();
    std::ranges::fill(table().slots, pmcs_waiter{});
    for (pmc_bpf_wait_cpu& cpu : cpu_states()) cpu.is_due = 0;
    set_period(period);
    const Nanos now = os::monotonic_now();
    std::atomic_ref(shared().rules.floor).store(now);
    return now;
  }

  void turn_off() override {
    std::atomic_ref(shared().rules.floor).store(0);
    if (places_.has_tracepoint) return links_.clear();
    // Removing a kprobe takes several grace periods.
    auto links = std::make_shared<std::vector<os::Fd>>(std::exchange(links_, {}));
    links->erase(links->begin() + (links->empty() ? 0 : 1), links->end());
    collect::start_naming_thread([links = std::move(links)] {});
  }

  // What a CPU owes for samples at a long period would hold those at a short one up.
  void set_period(Nanos period) override {
    std::atomic_ref(shared().rules.period).store(period);
    for (pmc_bpf_wait_cpu& cpu : cpu_states()) std::atomic_ref(cpu.pace.paid_until).store(0);
  }

  Nanos drain(std::vector<EndedWait>& waits) override {
    const auto is_frames = [this](unsigned cpu, std::uint64_t id) { return outputs_[cpu].frames.id == id; };
    rings_.drain(is_frames, [&](Sample& sample, ByteSpan raw) {
      const auto [wait, tid, pid] = ByteCursor(raw).take<pmc_bpf_wait>();
      if ((wait.flags & PMC_BPF_WAIT_IS_LATE) != 0) {
        if (has_cgroup_) return;
        sample = {.cpu = sample.cpu};
      }
      // perf no longer knows the IDs of a thread that is about to end.
      sample.pid = pid;
      sample.tid = tid;
      sample.weight = pmcs_wait_weight(&wait);
      waits.push_back({std::move(sample), wait, true});
    });
    std::vector<Record> unused;
    for (const unsigned cpu : hotplug_.drain(unused)) open_outputs(cpu);
    return os::monotonic_now();
  }

  pmcs_waiters table() override { return {{reinterpret_cast<pmcs_waiter*>(waiters_.data()), slots_}}; }

  Totals totals() override {
    const auto load = [](__u64& total) { return std::atomic_ref(total).load(std::memory_order_relaxed); };
    Totals sum;
    for (pmc_bpf_wait_cpu& cpu : cpu_states()) {
      sum.switches += load(cpu.pace.switches);
      sum.taken += load(cpu.taken);
      sum.lost += load(cpu.lost);
      sum.untracked += load(cpu.pace.untracked);
      sum.handler_time += static_cast<Nanos>(load(cpu.nanoseconds));
    }
    return sum;
  }

  RegisterReader register_reader() override {
    return std::bind_front(&ThreadList::find, std::make_shared<ThreadList>(object_));
  }
  [[nodiscard]] std::shared_ptr<source::RuntimeWalker> runtime_walker() const override {
    return std::make_shared<HookWalker>(object_);
  }
  [[nodiscard]] bool names_v1_cgroups() const override { return rings_.names_v1_cgroups(); }

 private:
  struct Outputs {
    os::Fd samples;
    bpf::FrameOutput frames;
  };

  pmc_bpf_wait_rules& shared() { return *reinterpret_cast<pmc_bpf_wait_rules*>(rules_.data()); }
  std::span<pmc_bpf_wait_cpu> cpu_states() {
    return {reinterpret_cast<pmc_bpf_wait_cpu*>(cpus_.data()), cpu_limit_};
  }

  static Error refusal() {
    return {"the BPF program cannot be attached (" + os::error_text(errno) + ")", "load the kernel module"};
  }

  void open_outputs(unsigned cpu) {
    os::Fd samples = rings_.open(source::kEveryThread, cpu);
    if (!samples) return;
    const int fd = samples.get();
    std::optional<bpf::FrameOutput> frames = bpf::open_frame_output(*object_, fd, cpu);
    if (!frames && errno == ENODEV) return;
    if (!frames || !object_->update("samples", &cpu, &fd)) throw refusal();
    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    outputs_[cpu] = {std::move(samples), std::move(*frames)};
  }

  void attach() {
    const auto keep = [this](os::Fd link) {
      if (!link) throw refusal();
      links_.push_back(std::move(link));
    };
    keep(places_.has_tracepoint ? object_->attach("after_switch")
                                : attach_kprobe(places_.function, object_->fd("at_finish_task_switch")));
    for (const char* program : {"on_switch", "on_wakeup", "on_new_thread"}) keep(object_->attach(program));
  }

  const std::uint32_t slots_ = slots_for_this_machine();
  const std::uint32_t cpu_limit_ = os::possible_cpus().back() + 1;
  SwitchPlaces places_;
  std::shared_ptr<const bpf::Object> object_;
  os::SharedMap waiters_;
  os::SharedMap cpus_;
  os::SharedMap rules_;
  StackRings rings_;
  bool has_cgroup_;
  source::Sideband hotplug_{source::Sideband::Detail::cpus};
  std::map<unsigned, Outputs> outputs_;
  std::vector<os::Fd> links_;  ///< The first is that of the program that samples.
};

}  // namespace

std::unique_ptr<Hook> open_bpf_hook(const source::Settings& settings) {
  if (!source::in_first_pid_namespace())
    throw Error("BPF does not know this container's process IDs", "run on the host");
  return std::make_unique<BpfHook>(settings);
}

}  // namespace pmc::waits
