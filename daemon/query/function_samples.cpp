// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/function_samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "query/keys.h"
#include "query/namesakes.h"

namespace pmc::query {
namespace {

struct Gathered {
  const Code* code = nullptr;
  std::uint64_t samples = 0;
  std::vector<Amount> by_event;
  std::map<std::uint64_t, std::vector<Amount>> by_offset;
};

void add_hit(std::vector<Amount>& by_event, const Hit& hit) {
  by_event.resize(std::max(by_event.size(), hit.event + 1));
  by_event[hit.event] += hit.amount;
}

struct Gatherer : Visitor {
  /// By module, build, start and name, since each store has its own entry for a function.
  std::map<std::tuple<std::string_view, std::string_view, std::uint64_t, std::string_view>, Gathered>
      functions;

  void hit(const Hit& hit) override {
    const Code& code = *hit.code;
    Gathered& gathered = functions[{code.module->name, code.module->identity, code.start, code.name}];
    gathered.code = &code;
    gathered.samples += hit.amount.samples;
    add_hit(gathered.by_event, hit);
    if (hit.has_offset) add_hit(gathered.by_offset[hit.offset], hit);
  }
};

/// The fewest flags that tell `code` from all the others.
std::string flags_for(const Code& code, const std::vector<Gathered>& all) {
  bool other_module = false;
  bool other_build = false;
  bool same_build = false;
  bool shared_label = false;
  for (const Gathered& other : all) {
    if (other.code == &code) continue;
    const Module& module = *other.code->module;
    if (module.name != code.module->name) {
      other_module = true;
    } else {
      (module.identity == code.module->identity ? same_build : other_build) = true;
      shared_label |=
          module.identity != code.module->identity && build_label(module) == build_label(*code.module);
    }
  }
  std::string flags = other_module || other_build ? "--module " + code.module->name : "";
  const std::string& identity = code.module->identity;
  if (other_build)
    flags += "@" + (shared_label ? identity.substr(identity.find(':') + 1) : build_label(*code.module));
  if (same_build) flags += fmt::format("{}--start 0x{:x}", flags.empty() ? "" : " ", code.start);
  return flags;
}

FunctionSamples samples_of(Gathered gathered, const Overview& overview) {
  const Code& code = *gathered.code;
  FunctionSamples samples{
      *code.module, {0, code.start, code.size, code.name, code.named}, {}, std::move(gathered.by_offset)};
  gathered.by_event.resize(overview.events.size());
  for (std::size_t index = 0; index < overview.events.size(); ++index) {
    const EventOverview& event = overview.events[index];
    samples.events.push_back({event.name, event.unit, event.precise(), gathered.by_event[index],
                              event.unfiltered, event.active_seconds});
  }
  samples.warnings = overview.warnings;
  return samples;
}

}  // namespace

FoundFunction find_function(History& history, const std::string& name, std::optional<std::uint64_t> start) {
  Gatherer gatherer;
  FoundFunction found{
      history.scan({.grain = Grain::instruction, .fields = kCodeField | kOffsetField}, gatherer)};
  std::vector<Gathered> all;
  for (auto& [key, gathered] : gatherer.functions) all.push_back(std::move(gathered));
  std::ranges::stable_sort(all, std::greater(), &Gathered::samples);
  if (all.empty()) {
    const std::vector<std::string>& why = found.overview.warnings;
    throw Error(why.empty() ? "no function has samples here; widen the range" : why.back());
  }
  const auto chosen = std::ranges::find_if(all, [&](const Gathered& each) {
    return (!start || each.code->start == *start) && is_named_by(name, *each.code, true);
  });
  if (chosen == all.end() && !start) {
    throw Error("no function of that name has that tag", "leave the part in brackets out to list them");
  }
  if (chosen == all.end()) {
    throw Error(fmt::format("no function of that name starts at 0x{:x}", *start),
                "leave --start out to list them");
  }
  for (const Gathered& other : all) {
    if (&other == &*chosen) continue;
    const Code& code = *other.code;
    found.others.push_back(
        {code.module->name, build_label(*code.module), code.name, other.samples, flags_for(code, all)});
  }
  found.samples = samples_of(std::move(*chosen), found.overview);
  return found;
}

}  // namespace pmc::query
