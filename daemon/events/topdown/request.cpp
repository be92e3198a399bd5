// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/topdown/request.h"

#include <algorithm>

#include "events/topdown/event_names.h"

namespace pmc::events::topdown {
namespace {

Spec portable_like(Spec spec, std::string_view name) {
  const PortableEvent* event = find_portable(name);
  spec.name = name;
  spec.what = event;
  spec.precise = event->precise;
  return spec;
}

Spec term_like(Spec spec, const Family& family, const Term& term) {
  spec.name = term_event(family, term.name);
  spec.what = TermCode{&family, term.code, term.vendor_name};
  return spec;
}

}  // namespace

Wanted wanted_events(const Spec& asked, const Processor& processor, Purpose purpose) {
  Wanted wanted;
  std::vector<const Family*> done;
  for (const Core& core : processor.cores()) {
    const Family* family = find_family(processor.topdown_family(core));
    if (family == nullptr || std::ranges::count(done, family) != 0) continue;
    done.push_back(family);
    std::vector<Spec>& level1 = wanted.level1.emplace_back();
    for (const Term& term : family->terms) {
      const bool of_level1 = term.role == Role::level1 || term.role == Role::sibling;
      if (of_level1 || purpose == Purpose::sample)
        (of_level1 ? level1 : wanted.optional).push_back(term_like(asked, *family, term));
    }
    if (purpose != Purpose::sample && processor.cores().size() > 1) {
      const std::uint64_t code = processor.portable(core, "cycles").encoding.select;
      level1.push_back(term_like(asked, *family, {"cycles", Role::level1, code, "cycles"}));
    }
  }
  for (const char* name : {"branch-misses", "dcache-miss", "llc-miss", "icache-miss"}) {
    wanted.plain.push_back(portable_like(asked, name));
    if (purpose == Purpose::sample) wanted.optional.push_back(wanted.plain.back());
  }
  for (const char* name : {"frontend-stall", "backend-stall"})
    wanted.plain.push_back(portable_like(asked, name));
  if (const std::string_view loads = processor.precise_loads(); purpose == Purpose::sample && !loads.empty())
    wanted.loads = portable_like(asked, loads);
  return wanted;
}

}  // namespace pmc::events::topdown
