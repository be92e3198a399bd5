// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/resolver.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/os/file.h"
#include "events/grouping.h"

namespace pmc::events {
namespace {

constexpr unsigned kPmuTypeShift = 32;
constexpr const char* kOtherCoreType = "it belongs to another type of core";

bool is_unsupported(int error) {
  return error == ENOENT || error == ENODEV || error == EOPNOTSUPP || error == EINVAL;
}

/// As in perf, "armv8_pmuv3" also stands for "armv8_pmuv3_0" and its like.
bool names_pmu(const std::string& name, const Core& core) {
  return name == core.pmu || name + "_" == core.pmu.substr(0, core.pmu.find_last_not_of("0123456789") + 1);
}

bool counts_alike(const std::vector<Encoding>& encodings, std::size_t cores) {
  return encodings.size() == cores && std::ranges::all_of(encodings, [&](const Encoding& other) {
           return other.perf_config == encodings.front().perf_config;
         });
}

/// One meaning if every core counts the same, else each under its cores' label.
std::string join_meanings(const std::vector<std::pair<const Core*, std::string>>& meanings,
                          std::size_t cores) {
  const std::string& first = meanings.front().second;
  const bool alike = std::ranges::all_of(meanings, [&](const auto& other) { return other.second == first; });
  if (alike && meanings.size() == cores) return first;
  std::string joined;
  for (const auto& [core, meaning] : meanings) {
    joined += fmt::format("{}{}{}: {}", joined.empty() ? "" : ". ", core->label,
                          meanings.size() == 1 ? " only" : "", meaning);
  }
  return joined;
}

}  // namespace

Resolver::Resolver(const Processor& processor, Driver driver, Probe& probe)
    : processor_(&processor), driver_(driver), probe_(&probe) {
  if (driver == Driver::timer) {
    no_counters_ = "the timer backend uses no performance counters";
    return;
  }
  const Encoding dummy{.perf_type = PERF_TYPE_SOFTWARE, .perf_config = PERF_COUNT_SW_DUMMY};
  user_only_ = probe.try_open({.software = true}, dummy) != 0;
  if (user_only_) refusal_ = probe.try_open({.software = true, .kernel = false}, dummy);

  const Encoding cycles{.perf_type = PERF_TYPE_HARDWARE, .perf_config = PERF_COUNT_HW_CPU_CYCLES};
  const int error = probe.try_open({.kernel = false}, cycles);
  if (error == EBUSY) {
    no_counters_ = "another profiler, such as pmcd, holds the counters (root borrows them from pmcd)";
  } else if (is_unsupported(error)) {
    no_counters_ = processor.virtualized() ? "this virtual machine has no performance counters"
                                           : "this machine has no performance counters that Linux can use";
  }
}

std::string Resolver::why_not_offered(const Spec& spec) const {
  const Kind kind = spec.kind();
  if (kind == Kind::hardware && !no_counters_.empty()) return no_counters_;
  if (spec.precise && kind != Kind::hardware) return "only hardware events can be precise";
  if (spec.precise && driver_ == Driver::msr) return "precise events need --backend kernel";
  if (kind == Kind::waits && spec.user != spec.kernel) return "a thread that waits runs in neither mode";
  if (kind != Kind::hardware && kind != Kind::waits && driver_ != Driver::perf &&
      !(driver_ == Driver::timer && spec.name == kClockEvent)) {
    return "the kernel counts it in software, so it needs --source perf";
  }
  if (kind == Kind::kernel_software && !spec.kernel) return "it happens in kernel mode alone";
  if (user_only_ && (!spec.user || kind == Kind::kernel_software || kind == Kind::waits)) {
    return "counting in kernel mode needs root, or sysctl kernel.perf_event_paranoid=1";
  }
  return "";
}

Recipe Resolver::recipe_for(const Spec& spec, const Core& core) const {
  if (!spec.pmu.empty() && !names_pmu(spec.pmu, core)) return {.lacking = "this machine has no " + spec.pmu};
  if (spec.precise && !processor_->may_be_precise()) return processor_->precise(core, spec.name);
  if (const auto* code = std::get_if<RawCode>(&spec.what)) return processor_->raw(core, *code);
  Recipe recipe;
  if (const auto* cache = std::get_if<CacheCode>(&spec.what)) {
    const std::uint64_t pmu = core.cpus.empty() ? 0 : core.perf_type;
    recipe.encoding.perf_type = PERF_TYPE_HW_CACHE;
    recipe.encoding.perf_config = cache->config | pmu << kPmuTypeShift;
    recipe.meaning = "what the kernel counts under this name of perf's";
  } else if (const auto* term = std::get_if<TermCode>(&spec.what)) {
    if (processor_->topdown_family(core) != term->family->name) return {.lacking = kOtherCoreType};
    recipe = processor_->raw(core, {.config = term->config});
    recipe.meaning = term->meaning;
  } else if (const auto* model = std::get_if<ModelEvent>(&spec.what)) {
    if (model->perf_type != core.perf_type) return {.lacking = kOtherCoreType};
    recipe = processor_->raw(core, {.config = model->config});
    recipe.meaning = model->description;
    recipe.encoding.perf_config1 = model->config1;
  } else {
    const PortableEvent& portable = *std::get<const PortableEvent*>(spec.what);
    recipe =
        spec.precise ? processor_->precise(core, portable.name) : processor_->portable(core, portable.name);
    if (recipe.meaning.empty()) recipe.meaning = portable.description;
  }
  return recipe;
}

std::string Resolver::why_not_counted(const Event& event, const Encoding& encoding) {
  const bool pebs = encoding.precision == Encoding::Precision::pebs;
  if (driver_ != Driver::perf && encoding.leader_config != 0) {
    return "this CPU counts it only in a group, so it needs --source perf";
  }
  // The module takes that register only as a load's least latency.
  if (driver_ != Driver::perf && encoding.perf_config1 > (pebs ? UINT16_MAX : 0)) {
    return "it takes a second register, so it needs --source perf";
  }
  if (driver_ == Driver::msr && encoding.general_counters == 0 && encoding.fixed_counter < 0) {
    return "only the kernel's driver can program it, so it needs --backend kernel";
  }
  if (const int error = probe_->try_open(event, encoding); error != 0) {
    if (pebs && is_unsupported(error)) return "this machine does not offer PEBS for it";
    if (encoding.precision == Encoding::Precision::ibs && (error == EACCES || error == EPERM)) {
      return "IBS samples whole CPUs, which needs root or sysctl kernel.perf_event_paranoid=0";
    }
    return is_unsupported(error) ? "the kernel cannot count it on this CPU"
                                 : "the kernel refuses it: " + os::error_text(error);
  }
  const Event alone{.encodings = {encoding}};
  return fit_together({&alone}, *probe_) ? "" : "no counter that can count it is free";
}

std::string Resolver::why_no_branches(Event event) {
  if (driver_ == Driver::msr) return "they need --backend kernel";
  if (!no_counters_.empty()) return no_counters_;
  if (event.software || event.precision() == Encoding::Precision::ibs) {
    return "they come only with events that take a counter, such as cycles";
  }
  event.branches = true;
  for (const Encoding& encoding : event.encodings) {
    const int error = probe_->try_open(event, encoding);
    if (is_unsupported(error)) return "this machine does not offer last-branch records (LBR)";
    if (error != 0) return "the kernel refuses them: " + os::error_text(error);
  }
  return "";
}

void Resolver::resolve_hardware(const Spec& spec, Resolution& result) {
  std::vector<std::pair<const Core*, std::string>> meanings;
  std::string first_reason;
  for (const Core& core : processor_->cores()) {
    Recipe recipe = recipe_for(spec, core);
    // A code or a model's name is taken at its word.
    if (spec.precise && recipe.encoding.precision == Encoding::Precision::none)
      recipe.encoding.precision = Encoding::Precision::pebs;
    recipe.encoding.core_type = core.type;
    recipe.encoding.cpus = core.cpus;
    if (recipe.lacking.empty()) recipe.lacking = why_not_counted(result.event, recipe.encoding);
    if (recipe.lacking.empty()) {
      result.event.encodings.push_back(recipe.encoding);
      meanings.emplace_back(&core, recipe.meaning);
    } else if (first_reason.empty() || first_reason == kOtherCoreType || names_pmu(spec.pmu, core)) {
      first_reason = recipe.lacking;
    }
  }
  if (meanings.empty()) {
    result.lacking = first_reason;
  } else if (driver_ != Driver::perf && !processor_->module_tells_cores_apart() &&
             !counts_alike(result.event.encodings, processor_->cores().size())) {
    result.lacking = "the types of core do not all count it alike, so it needs --source perf";
  } else {
    result.event.meaning = join_meanings(meanings, processor_->cores().size());
  }
  // Under its portable name, a metric would divide some cores' events by those of all.
  if (!meanings.empty() && meanings.size() < processor_->cores().size() && spec.pmu.empty() &&
      std::holds_alternative<const PortableEvent*>(spec.what)) {
    std::string pmus;
    for (const auto& [core, meaning] : meanings) pmus += (pmus.empty() ? "" : "+") + core->pmu;
    result.event.name.replace(0, spec.name.size(), fmt::format("{}/{}/", pmus, spec.name));
  }
}

Resolution Resolver::resolve(const Spec& spec) {
  Resolution result;
  Event& event = result.event;
  event.name = spec.full_name();
  event.of_waits = spec.kind() == Kind::waits;
  event.unit = spec.kind() == Kind::clock || event.of_waits ? Unit::nanoseconds : Unit::count;
  event.software = spec.kind() != Kind::hardware;
  event.user = spec.user;
  event.kernel = spec.kernel && !user_only_;
  result.lacking = why_not_offered(spec);
  if (!result.lacking.empty()) return result;
  if (event.software) {
    const PortableEvent& portable = *std::get<const PortableEvent*>(spec.what);
    event.meaning = portable.description;
    if (!event.of_waits)
      event.encodings = {{.perf_type = PERF_TYPE_SOFTWARE, .perf_config = portable.software_config}};
  } else {
    resolve_hardware(spec, result);
  }
  return result;
}

}  // namespace pmc::events
