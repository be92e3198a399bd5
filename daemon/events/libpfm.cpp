// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/libpfm.h"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <perfmon/pfmlib.h>

#include "base/model/error.h"
#include "base/os/lazy_library.h"

namespace pmc::events {
namespace {

constexpr const char* kLibpfm = PMC_SONAME_pfm;

/// pfm_perf_encode_arg_t, whose own header redefines all of <linux/perf_event.h>.
struct PerfEncodeArgument {
  perf_event_attr* attributes;
  char** full_name;
  std::size_t size;
  int index;
  int cpu;
  int flags;
  int padding;
};

bool libpfm_ready() {
  static const bool kReady = PMC_LAZY(kLibpfm, pfm_initialize)() == PFM_SUCCESS;
  return kReady;
}

std::optional<pfm_pmu_info_t> core_pmu(pfm_pmu_t pmu) {
  pfm_pmu_info_t info{};
  info.size = sizeof info;
  const bool core =
      PMC_LAZY(kLibpfm, pfm_get_pmu_info)(pmu, &info) == PFM_SUCCESS && info.type == PFM_PMU_TYPE_CORE;
  return core ? std::optional(info) : std::nullopt;
}

pfm_event_info_t event_info(int index) {
  pfm_event_info_t info{};
  info.size = sizeof info;
  PMC_LAZY(kLibpfm, pfm_get_event_info)(index, PFM_OS_NONE, &info);
  return info;
}

/// One name for each unit mask, or the event's own if it has none.
std::vector<ModelName> names_of_event(int index) {
  const pfm_event_info_t event = event_info(index);
  std::vector<ModelName> names;
  for (int i = 0; i < event.nattrs; ++i) {
    pfm_event_attr_info_t attribute{};
    attribute.size = sizeof attribute;
    if (PMC_LAZY(kLibpfm, pfm_get_event_attr_info)(index, i, PFM_OS_NONE, &attribute) == PFM_SUCCESS &&
        attribute.type == PFM_ATTR_UMASK) {
      names.push_back({fmt::format("{}:{}", event.name, attribute.name), attribute.desc});
    }
  }
  if (names.empty()) names.push_back({event.name, event.desc});
  return names;
}

/// The unit mask's description if the name gives exactly one, else the event's.
std::string describe_model_event(int index, std::string name) {
  for (char& c : name) c = c == '.' ? ':' : static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  for (const ModelName& candidate : names_of_event(index)) {
    if (name.ends_with(candidate.name) && candidate.description != "TBD") return candidate.description;
  }
  return event_info(index).desc;
}

}  // namespace

std::optional<ModelEvent> find_model_event(const std::string& name) {
  if (name.empty() || !libpfm_ready()) return std::nullopt;
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  PerfEncodeArgument argument{&attributes, nullptr, sizeof argument, 0, 0, 0, 0};
  const int result = PMC_LAZY(kLibpfm, pfm_get_os_event_encoding)(name.c_str(), PFM_PLM0 | PFM_PLM3,
                                                                  PFM_OS_PERF_EVENT, &argument);
  if (result == PFM_ERR_UMASK || result == PFM_ERR_ATTR_VAL || result == PFM_ERR_FEATCOMB) {
    throw UsageError(fmt::format("event '{}': {}", name, PMC_LAZY(kLibpfm, pfm_strerror)(result)),
                     fmt::format("see pmcctl list {}", name.substr(0, name.find_first_of(":."))));
  }
  if (result != PFM_SUCCESS || !core_pmu(event_info(argument.index).pmu)) return std::nullopt;
  if (attributes.exclude_user || attributes.exclude_kernel) {
    throw UsageError(fmt::format("event '{}' names a mode in its middle", name), "put :u or :k at the end");
  }
  return ModelEvent{describe_model_event(argument.index, name), attributes.type, attributes.config,
                    attributes.config1};
}

std::vector<ModelName> model_event_names() {
  std::vector<ModelName> names;
  if (!libpfm_ready()) return names;
  for (int pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; ++pmu) {
    const auto info = core_pmu(static_cast<pfm_pmu_t>(pmu));
    if (!info || !info->is_present) continue;
    for (int index = info->first_event; index != -1; index = PMC_LAZY(kLibpfm, pfm_get_event_next)(index)) {
      for (ModelName& name : names_of_event(index)) names.push_back(std::move(name));
    }
  }
  return names;
}

}  // namespace pmc::events
