// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/matching.h"

namespace pmc::query {
namespace {

class FunctionCollector : public Visitor {
 public:
  FunctionCollector(std::vector<SampledFunction>& sampled, std::size_t side)
      : sampled_(sampled), side_(side) {}

  void hit(const Hit& hit) override {
    add(*hit.code, hit.amount.samples);
    for (const Caller& caller : hit.callers) {
      if (caller.code != nullptr) add(*caller.code, hit.amount.samples);
    }
  }

 private:
  void add(const Code& code, std::uint64_t samples) {
    const auto [place, added] = indices_.try_emplace(&code, sampled_.size());
    if (added)
      sampled_.push_back({&code, side_, 0, code.named && !code.folded ? stable_name(code.name) : ""});
    sampled_[place->second].samples += samples;
  }

  std::vector<SampledFunction>& sampled_;
  std::size_t side_;
  std::unordered_map<const Code*, std::size_t> indices_;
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
  std::vector<SampledFunction> sampled;
  FunctionCollector before(sampled, 0);
  FunctionCollector after(sampled, 1);
  base.scan({Grain::function, false, callers, population}, before);
  now.scan({Grain::function, false, callers, population}, after);
  Matching matching;
  pair_files(sampled, matching);
  pair_functions(sampled, matching);
  return matching;
}

}  // namespace pmc::query
