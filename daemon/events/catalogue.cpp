// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/catalogue.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "events/resolver.h"
#include "os/perf_event.h"

namespace pmc::events {
namespace {

/// Answers for the machine, whoever holds its counters and whoever is asking.
class MachineProbe : public Probe {
 public:
  MachineProbe(Probe& kernel, bool has_driver) : kernel_(&kernel), has_driver_(has_driver) {}

  int try_open(const Event& event, const Encoding& encoding) override {
    Event user_only = event;
    user_only.kernel = false;
    const int error = kernel_->try_open(user_only, encoding);
    if (error == EBUSY) {
      busy_ = true;
      return 0;
    }
    if (error != EACCES && error != EPERM && error != ENOSYS) return error;
    refusal_ = error;
    return event.software || has_driver_ ? 0 : ENOENT;
  }

  bool fit(const std::vector<Encoding>& /*encodings*/) override { return true; }

  [[nodiscard]] bool busy() const { return busy_; }
  [[nodiscard]] int refusal() const { return refusal_; }

 private:
  Probe* kernel_;
  bool has_driver_;
  bool busy_ = false;
  int refusal_ = 0;
};

}  // namespace

Catalogue make_catalogue(const Processor& processor, Probe& probe, bool has_driver) {
  MachineProbe machine(probe, has_driver);
  Resolver resolver(processor, Driver::perf, machine);
  Catalogue catalogue{.cpu = processor.name()};
  for (const PortableEvent& portable : portable_events()) {
    const auto [event, lacking] = resolver.resolve({.name = std::string(portable.name), .what = &portable});
    catalogue.events.push_back({std::string(portable.name), aliases_of(portable),
                                lacking.empty() ? event.meaning : std::string(portable.description),
                                event.software, event.unit, lacking, event.encodings});
    catalogue.has_counters = catalogue.has_counters || (!event.software && lacking.empty());
  }
  if (machine.busy()) {
    catalogue.notes.emplace_back(
        "another profiler, such as pmcd, holds the counters now; root's record, stat and trace borrow them "
        "from pmcd");
  }
  if (machine.refusal() != 0) {
    catalogue.notes.push_back(os::explain_perf_error(machine.refusal(), false));
  } else if (Resolver(processor, Driver::perf, probe).user_only()) {
    catalogue.notes.emplace_back(kUserOnlyNote);
  }
  return catalogue;
}

Catalogue this_catalogue() {
  const auto processor = this_processor();
  const bool has_driver =
      std::any_of(processor->cores().begin(), processor->cores().end(), [](const Core& core) {
        return access(("/sys/bus/event_source/devices/" + core.pmu).c_str(), F_OK) == 0;
      });
  return make_catalogue(*processor, *make_perf_probe(), has_driver);
}

}  // namespace pmc::events
