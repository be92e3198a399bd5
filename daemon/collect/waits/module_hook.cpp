// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/module_hook.h"

#include <cerrno>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/shared_map.h"

namespace pmc::waits {
namespace {

class ModuleHook final : public Hook {
 public:
  ModuleHook(std::shared_ptr<source::Device> device, SharedWaits decoded)
      : device_(std::move(device)), decoded_(std::move(decoded)) {
    configure(0, PMCS_MAX_WAIT_PERIOD);
    map_ = os::SharedMap(device_->fd(), slots_ * sizeof(pmcs_waiter), PMCS_WAITERS_OFFSET);
    if (!map_)
      throw Error("cannot map the module's table of threads: " + os::error_text(errno), "check ulimit -v");
  }

  Nanos turn_on(Nanos period) override { return configure(PMCS_WAITS_ON, period); }
  void turn_off() override { configure(0, PMCS_MAX_WAIT_PERIOD); }
  void set_period(Nanos period) override { configure(PMCS_WAITS_ON, period); }

  Nanos drain(std::vector<EndedWait>& waits) override {
    std::ranges::move(*decoded_, std::back_inserter(waits));
    decoded_->clear();
    return os::monotonic_now();
  }

  pmcs_waiters table() override { return {{reinterpret_cast<pmcs_waiter*>(map_.data()), slots_}}; }

  Totals totals() override {
    pmcs_wait_stats stats{.size = sizeof stats};
    device_->call(PMCS_IOC_WAIT_STATS, &stats, "give its statistics");
    return {stats.switches,  stats.taken, stats.lost,
            stats.untracked, 0,           static_cast<Nanos>(stats.handler_ns)};
  }

  RegisterReader register_reader() override {
    return [weak = std::weak_ptr(device_)](std::uint32_t tid) {
      pmcs_thread thread{.size = sizeof thread, .tid = tid};
      const std::shared_ptr<source::Device> device = weak.lock();
      return device && device->try_call(PMCS_IOC_READ_THREAD, &thread) ? std::optional(thread) : std::nullopt;
    };
  }

 private:
  Nanos configure(std::uint32_t flags, Nanos period) {
    pmcs_wait_config config{
        .size = sizeof config, .flags = flags, .slots = slots_, .period = static_cast<__u64>(period)};
    if (device_->try_call(PMCS_IOC_SET_WAITS, &config)) return static_cast<Nanos>(config.started);
    throw source::DeviceError("the module cannot sample waiting: " + os::error_text(errno),
                              "use --source perf");
  }

  std::shared_ptr<source::Device> device_;
  SharedWaits decoded_;
  std::uint32_t slots_ = slots_for_this_machine();
  os::SharedMap map_;
};

}  // namespace

std::unique_ptr<Hook> open_module_hook(std::shared_ptr<source::Device> device, SharedWaits decoded) {
  return std::make_unique<ModuleHook>(std::move(device), std::move(decoded));
}

}  // namespace pmc::waits
