// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/top/snapshot.h"

#include <unordered_map>

namespace pmc::top {
namespace {

class Copier : public query::Visitor {
 public:
  explicit Copier(Snapshot& snapshot) : snapshot_(snapshot) {}

  void hit(const query::Hit& hit) override {
    const query::Code& code = *hit.code;
    const std::uint32_t function = index_in(snapshot_.functions, &code, [&] {
      const std::uint32_t module = index_in(snapshot_.modules, code.module, [&] { return *code.module; });
      return Function{module, code.start, code.size, code.name, code.named};
    });
    const std::uint32_t owner = index_in(snapshot_.owners, hit.owner, [&] { return *hit.owner; });
    snapshot_.entries.push_back({function, owner, hit.event,
                                 hit.thread != nullptr ? std::optional(hit.offset) : std::nullopt, hit.amount,
                                 wait_of(hit.state.flags)});
  }

 private:
  template <typename Item, typename Copy>
  std::uint32_t index_in(std::vector<Item>& table, const void* original, const Copy& copy) {
    if (const auto known = indices_.find(original); known != indices_.end()) return known->second;
    table.push_back(copy());
    return indices_[original] = static_cast<std::uint32_t>(table.size() - 1);
  }

  Snapshot& snapshot_;
  std::unordered_map<const void*, std::uint32_t> indices_;
};

}  // namespace

std::string Snapshot::key_of(const Function& function) const {
  const Module& module = modules[function.module];
  return function.name + '\0' + module.name + '\0' + module.identity + '\0' + std::to_string(function.start);
}

Snapshot take_snapshot(query::History& history) {
  Snapshot snapshot;
  Copier copier(snapshot);
  snapshot.overview = history.scan({.grain = query::Grain::instruction, .auxiliary = true}, copier);
  return snapshot;
}

}  // namespace pmc::top
