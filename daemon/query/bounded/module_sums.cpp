// SPDX-License-Identifier: GPL-2.0-or-later
// Sums by the name of the module, for the reports of a run.
#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/model/idle.h"
#include "query/bounded/hit_sums.h"
#include "query/keys.h"
#include "store/codec/fair_share.h"

namespace pmc::query {
namespace {

class ModuleSums : public HitSums {
 public:
  ModuleSums(const Bounds& bounds, unsigned fields)
      : room_(bounds.bytes), waits_by_process_((fields & kOwnerField) != 0) {}

  void begin(const SelectedRun& run, const store::Stacks& /*stacks*/) override { run_ = &run; }

  void add(const Hit& hit, const store::GroupKey& /*key*/, std::uint32_t /*stack*/) override {
    Variant* of_process = nullptr;
    if (hit.of_waits && waits_by_process_) {
      // No module's name starts so.
      of_process = &variant_of('\0' + hit.owner->process, *hit.module);
      if (of_process != &rare_) of_process->owner.process = hit.owner->process;
    }
    Variant*& variant = of_process != nullptr ? of_process : recent_[hit.module];
    if (variant == nullptr) variant = &variant_of(hit.module->name, *hit.module);
    const bool owned = !hit.owner->process.empty() && hit.owner->process != std::string_view(kUnknownName);
    variant->add({static_cast<std::uint32_t>(hit.event), hit.state.flags, hit.named, owned}, hit.amount);
  }

  [[nodiscard]] bool full() const override { return bytes_ > room_; }

  void fold() override {
    folded_early_ = true;
    fold_to(room_ / 2);
  }

  void forget_names() override { recent_.clear(); }

  bool start_over() override {
    fold_to(room_ / 4);
    if (!folded_early_ || std::exchange(closed_, true)) return false;
    for (auto& [name, variants] : rows_) {
      for (Variant& variant : variants) variant.parts.clear();
    }
    rare_.parts.clear();
    return true;
  }

  void replay(const Show& show) override {
    const auto show_parts = [&](const Variant& variant) {
      for (const auto& [key, amount] : variant.parts) {
        show(*run_, {.event = key.event,
                     .amount = amount,
                     .owner = key.owned ? &variant.owner : &no_owner_,
                     .state = {.flags = key.flags},
                     .module = &variant.module,
                     .named = key.named});
      }
    };
    for (const auto& [name, variants] : rows_) std::ranges::for_each(variants, show_parts);
    show_parts(rare_);
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    if (rare_.parts.empty()) return {};
    return {
        fmt::format("To bound the sampler's memory, the rarest modules are summed up as {}; pmcctl report "
                    "lists them all.",
                    kRareModulesName)};
  }

 private:
  /// All that the head of a report tells apart.
  struct PartKey {
    std::uint32_t event = 0;
    std::uint8_t flags = 0;
    bool named = true;
    bool owned = true;  ///< Its process is known.
    bool operator==(const PartKey&) const = default;
  };
  /// Modules of one name that a report says the same of. Two builds are enough to say that there are several.
  struct Variant {
    Module module;
    Owner owner{"[any]"};
    std::vector<std::pair<PartKey, Amount>> parts;

    void add(const PartKey& key, const Amount& amount) {
      const auto part = std::ranges::find(parts, key, &std::pair<PartKey, Amount>::first);
      (part == parts.end() ? parts.emplace_back(key, Amount()) : *part).second += amount;
    }
  };
  static constexpr std::size_t kMostVariants = 8;

  static std::uint32_t bytes_of(const Module& module) {
    constexpr std::size_t kWithItsParts = 1024;
    return static_cast<std::uint32_t>(std::max(
        kWithItsParts, 4 * (module.name.size() + module.identity.size() + module.unnamed_reason.size())));
  }

  Variant& variant_of(const std::string& row, const Module& module) {
    if (closed_ && !rows_.contains(row)) return rare_;
    std::list<Variant>& variants = rows_[row];
    Variant* other_build = nullptr;
    for (Variant& known : variants) {
      if (known.module.kind != module.kind || known.module.unnamed_reason != module.unnamed_reason) continue;
      if (known.module.identity == module.identity) return known;
      other_build = &known;
    }
    if (other_build != nullptr && variants.size() > 1) return *other_build;
    if (variants.size() == kMostVariants) return variants.back();
    bytes_ += bytes_of(module);
    return variants.emplace_back(
        Variant{{module.kind, module.identity, module.name, "", module.unnamed_reason}});
  }

  void fold_to(std::size_t room) {
    if (bytes_ <= room) return;
    std::vector<store::Claim> claims;
    for (const auto& [name, variants] : rows_) {
      store::Claim& claim = claims.emplace_back();
      for (const Variant& variant : variants) {
        claim.cost += bytes_of(variant.module);
        for (const auto& [key, amount] : variant.parts) claim.samples += amount.samples;
      }
      if (variants.front().module.kind == ModuleKind::unsampled) claim.samples = UINT32_MAX;
    }
    const std::vector<bool> kept = store::keep_fairly(claims, {room, true});
    auto row = rows_.begin();
    for (std::size_t claim = 0; claim < claims.size(); ++claim) {
      if (kept[claim]) {
        ++row;
        continue;
      }
      for (const Variant& variant : row->second) {
        for (const auto& [key, amount] : variant.parts) rare_.add(key, amount);
      }
      bytes_ -= claims[claim].cost;
      row = rows_.erase(row);
    }
    recent_.clear();
  }

  std::size_t room_;
  bool waits_by_process_;
  std::size_t bytes_ = 0;
  const SelectedRun* run_ = nullptr;
  std::map<std::string, std::list<Variant>> rows_;
  std::unordered_map<const Module*, Variant*> recent_;
  Variant rare_{{.kind = ModuleKind::file, .name = kRareModulesName}, {kRareProcessesName}};
  Owner no_owner_;
  bool folded_early_ = false;
  bool closed_ = false;  ///< No new name gets a row.
};

}  // namespace

std::unique_ptr<HitSums> make_module_sums(const Bounds& bounds, unsigned fields) {
  return std::make_unique<ModuleSums>(bounds, fields);
}

}  // namespace pmc::query
