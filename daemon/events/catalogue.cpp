// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/catalogue.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/os/file.h"
#include "base/os/perf_event.h"
#include "base/text/fields.h"
#include "events/resolver.h"

namespace pmc::events {
namespace {

/// Answers for the machine, whoever holds its counters and whoever is asking.
class MachineProbe : public Probe {
 public:
  MachineProbe(Probe& kernel, bool has_driver, DriverRecords records)
      : kernel_(&kernel), has_driver_(has_driver), records_(records) {}

  int try_open(const Event& event, const Encoding& encoding) override {
    if (encoding.precision == Encoding::Precision::ibs) return 0;  // The kernel lists it, and it needs root.
    Event user_only = event;
    user_only.kernel = false;
    const int error = kernel_->try_open(user_only, encoding);
    const bool claimed = (records_.branches || !event.branches) &&
                         (records_.pebs || encoding.precision != Encoding::Precision::pebs);
    if (error == EBUSY) {
      busy = true;
      return claimed ? 0 : ENOENT;
    }
    if (error != EACCES && error != EPERM && error != ENOSYS) return error;
    refusal = error;
    return event.software || (has_driver_ && claimed) ? 0 : ENOENT;
  }

  bool fit(const std::vector<Encoding>& /*encodings*/) override { return true; }

  bool busy = false;
  int refusal = 0;

 private:
  Probe* kernel_;
  bool has_driver_;
  DriverRecords records_;
};

std::vector<Feature> features_of(Resolver& resolver) {
  Spec cycles{.name = "cycles", .what = find_portable("cycles")};
  const Resolution plain = resolver.resolve(cycles);
  cycles.precise = true;
  const Resolution precise = resolver.resolve(cycles);
  const bool ibs = precise.event.precision() == Encoding::Precision::ibs;
  return {{"--branches", "the last taken branches, and whether they were predicted (LBR)",
           plain.lacking.empty() ? resolver.why_no_branches(plain.event) : plain.lacking},
          {"EVENT:p",
           ibs ? "the very instruction, with no skid; for cycles alone (IBS)"
               : "the very instruction, with no skid (PEBS)",
           precise.lacking}};
}

}  // namespace

Catalogue make_catalogue(const Processor& processor, Probe& probe, bool has_driver, DriverRecords records) {
  MachineProbe machine(probe, has_driver, records);
  Resolver resolver(processor, Driver::perf, machine);
  Catalogue catalogue{.cpu = processor.name()};
  for (const PortableEvent& portable : portable_events()) {
    const auto [event, lacking] = resolver.resolve(
        {.name = std::string(portable.name), .what = &portable, .precise = portable.precise});
    catalogue.events.push_back({std::string(portable.name), aliases_of(portable),
                                lacking.empty() ? event.meaning : std::string(portable.description),
                                event.software, event.unit, lacking, event.encodings});
    catalogue.has_counters = catalogue.has_counters || (!event.software && lacking.empty());
  }
  catalogue.features = features_of(resolver);
  if (machine.busy) {
    catalogue.notes.emplace_back(
        "another profiler, such as pmcd, holds the counters now; root's record, stat and trace borrow them "
        "from pmcd");
  }
  if (machine.refusal != 0) {
    catalogue.notes.push_back(os::explain_perf_error(machine.refusal, false));
  } else if (Resolver(processor, Driver::perf, probe).user_only()) {
    catalogue.notes.emplace_back(kUserOnlyNote);
  }
  return catalogue;
}

Catalogue this_catalogue() {
  const auto processor = this_processor();
  const auto folder_of = [](const Core& core) { return "/sys/bus/event_source/devices/" + core.pmu; };
  const auto listed = [&](const Core& core) { return access(folder_of(core).c_str(), F_OK) == 0; };
  const auto capability = [&](const char* name) {
    return text::number_in(os::read_line(folder_of(processor->cores().front()) + "/caps/" + name));
  };
  return make_catalogue(*processor, *make_perf_probe(), std::ranges::any_of(processor->cores(), listed),
                        {capability("branches") > 0, capability("max_precise") >= 2});
}

}  // namespace pmc::events
