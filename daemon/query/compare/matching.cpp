// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/matching.h"

#include "query/compare/stable_name.h"

namespace pmc::query {
namespace {

class Census : public Visitor {
 public:
  Census(std::vector<Sighting>& sightings, std::size_t side) : sightings_(sightings), side_(side) {}

  void hit(const Hit& hit) override {
    add(*hit.code, hit.amount.samples);
    for (const Caller& caller : hit.callers) {
      if (caller.code != nullptr) add(*caller.code, hit.amount.samples);
    }
  }

 private:
  void add(const Code& code, std::uint64_t samples) {
    const auto [place, added] = places_.try_emplace(&code, sightings_.size());
    if (added)
      sightings_.push_back({&code, side_, 0, code.named && !code.folded ? lasting_name(code.name) : ""});
    sightings_[place->second].samples += samples;
  }

  std::vector<Sighting>& sightings_;
  std::size_t side_;
  std::unordered_map<const Code*, std::size_t> places_;
};

}  // namespace

const std::string& Matching::module_name(const Module& module) const {
  const auto found = modules.find(&module);
  return found == modules.end() ? module.name : found->second;
}

std::string Matching::function_name(const Code& code) const {
  if (const auto found = functions.find(&code); found != functions.end()) return found->second;
  if (code.named) return code.name;
  if (rebuilt.contains(code.module))
    return "[unnamed code]";  // Its offsets mean something else in each build.
  if (!code.name.starts_with(code.module->name)) return code.name;
  return module_name(*code.module) + code.name.substr(code.module->name.size());
}

Matching match_modules(History& base, History& now, bool callers, Population population) {
  std::vector<Sighting> sightings;
  Census before(sightings, 0);
  Census after(sightings, 1);
  base.scan({Grain::function, false, callers, population}, before);
  now.scan({Grain::function, false, callers, population}, after);
  Matching matching;
  pair_files(sightings, matching);
  pair_functions(sightings, matching);
  return matching;
}

}  // namespace pmc::query
