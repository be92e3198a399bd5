// SPDX-License-Identifier: GPL-2.0-or-later
// Sums by function and stack, kept by the store's IDs so that only the names of what stays are needed.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <unordered_set>
#include <utility>

#include "query/bounded/hit_sums.h"
#include "query/keys.h"
#include "store/codec/folding.h"

namespace pmc::query {
namespace {

using store::EntryKey;

/// What an entry's `code` is. Its `event` holds this beside the event's place in the overview.
enum CodeKind : std::uint8_t { kOneFunction, kRareFunctions, kRareModules, kCodeKinds };

/// For the owners that were folded.
constexpr store::Id kRareOwners = 0;

// What things take, in bytes: first in the sums,
constexpr std::uint32_t kEntryBytes = sizeof(store::Entry);
constexpr std::uint32_t kSummedNodeBytes = 40;
constexpr std::uint32_t kSummedSiteBytes = 40;
constexpr std::uint32_t kOriginBytes = 128;
// and then in the catalog, a call tree and an export together.
constexpr std::uint32_t kShownNodeBytes = 48;
constexpr std::uint32_t kShownStackBytes = 144;
constexpr std::uint32_t kShownFrameBytes = 1000;
constexpr std::uint32_t kCopiesOfName = 4;
constexpr std::uint32_t kExportedCallBytes = 2;

CodeKind kind_of(const store::GroupKey& key) {
  return static_cast<CodeKind>(key.event % kCodeKinds);
}

/// Never 0.
std::uint64_t code_value(const store::GroupKey& key) {
  return std::uint64_t{kind_of(key) + 1U} << 32U | key.code;
}

/// Where samples were taken. An entry's `thread_cpu` is an index of one.
struct Origin {
  const SelectedRun* run = nullptr;
  bool known = false;  ///< If not, neither are the thread, the CPU and the entry's offset.
  Thread thread;
  std::uint32_t cpu = 0;
  bool operator==(const Origin&) const = default;
};

class Origins {
 public:
  std::uint32_t number(const Origin& origin) {
    const std::uint64_t hash = mix(mix(mix(origin.known ? 1 : 0, std::bit_cast<std::uintptr_t>(origin.run)),
                                       std::uint64_t{origin.thread.pid} << 32U | origin.thread.tid),
                                   origin.cpu);
    const std::uint32_t at =
        index_.find_or_add(hash, [&](std::uint32_t known) { return all_[known] == origin; });
    if (at == all_.size()) all_.push_back(origin);
    return at;
  }
  [[nodiscard]] const Origin& operator[](std::uint32_t number) const { return all_[number]; }
  [[nodiscard]] std::size_t size() const { return all_.size(); }

 private:
  std::vector<Origin> all_;
  Index index_;
};

class StackSums : public HitSums {
 public:
  StackSums(const Bounds& bounds, unsigned fields, Catalog& catalog, std::function<void()> trim_names)
      : bounds_(bounds), fields_(fields), catalog_(catalog), trim_names_(std::move(trim_names)) {}

  void begin(const SelectedRun& run, const store::Stacks& stacks) override {
    if (run_ == nullptr || reads(kRunField)) run_ = &run;
    copier_.emplace(stacks, tree_, reads(kOffsetField));
  }

  void add(const Hit& hit, const store::GroupKey& key, std::uint32_t stack) override {
    const std::size_t place = hit.of_waits ? SIZE_MAX : hit.event;
    if (bounds_.one_event && place > first_event_) return;
    if (hit.amount.samples > 0) first_event_ = std::min(first_event_, place);
    const Origin origin = origin_of(hit);
    EntryKey entry{key, origin.known && reads(kOffsetField) ? hit.offset - hit.code->stored_start : 0,
                   origins_.number(origin), copier_->copy(stack)};
    entry.group.event = static_cast<store::Id>(hit.event * kCodeKinds);
    if (closed_ && !kept_codes_.contains(code_value(entry.group))) fold_code(entry);
    if (closed_ && !kept_owners_.contains(key.owner)) entry.group.owner = kRareOwners;
    entries_.push_back({entry, hit.amount});
  }

  [[nodiscard]] bool full() const override { return bytes() > room(); }

  void fold() override {
    store::coalesce_entries(entries_, sorted_);
    if (bytes() > room() / 4 * 3) {
      fit(room() / 2, false);
      folded_early_ = folded_names_;
      copier_->forget();
    }
    sorted_ = entries_.size();
  }

  bool start_over() override;
  void replay(const Show& show) override;
  [[nodiscard]] std::vector<std::string> notes() const override;

 private:
  [[nodiscard]] bool reads(unsigned fields) const { return (fields_ & fields) != 0; }
  /// Folding takes nearly as much again, and the catalog has its part.
  [[nodiscard]] std::size_t room() const { return bounds_.bytes / 3; }
  [[nodiscard]] std::size_t bytes() const {
    return entries_.size() * kEntryBytes + tree_.trie.nodes().size() * kSummedNodeBytes +
           tree_.sites().size() * kSummedSiteBytes + origins_.size() * kOriginBytes;
  }

  [[nodiscard]] Origin origin_of(const Hit& hit) const;
  void forget_origin(EntryKey& key);
  void fold_code(EntryKey& key);
  /// With `shown`, things cost what they will take in an export, and otherwise what they take here.
  void fit(std::uint64_t room, bool shown);
  std::uint64_t fit_owners(std::uint64_t room, bool shown);
  std::uint64_t fit_codes(std::uint64_t room, bool shown);
  std::uint64_t fit_origins(std::uint64_t room, bool shown);
  void fit_stacks(std::uint64_t room, bool shown);
  void fit_number_of_stacks();
  std::uint32_t frame_bytes(store::Id function);
  const Code& code_of(const store::GroupKey& key);

  Bounds bounds_;
  unsigned fields_;
  Catalog& catalog_;
  std::function<void()> trim_names_;
  const SelectedRun* run_ = nullptr;
  std::size_t first_event_ = SIZE_MAX;

  std::vector<store::Entry> entries_;
  std::size_t sorted_ = 0;  ///< So many of them are coalesced.
  store::StacksBuilder tree_;
  std::optional<store::StackCopier> copier_;
  Origins origins_;

  bool folded_names_ = false;
  bool folded_early_ = false;  ///< Names were folded before the last hit.
  bool folded_origins_ = false;
  bool folded_stacks_ = false;
  bool closed_ = false;  ///< Only the codes and owners in these two sets get entries of their own.
  std::unordered_set<std::uint64_t> kept_codes_;
  std::unordered_set<store::Id> kept_owners_;

  std::map<std::pair<const Module*, bool>, Code> rare_codes_;
  Module rare_modules_{.kind = ModuleKind::file, .name = kRareModulesName};
  Owner rare_owners_{kRareProcessesName, "[rare containers]", "[rare cgroups]"};
};

Origin StackSums::origin_of(const Hit& hit) const {
  if (hit.thread == nullptr || !reads(kOffsetField | kPidField | kThreadField | kCpuField)) return {run_};
  Origin origin{run_, true, reads(kThreadField) ? *hit.thread : Thread(), reads(kCpuField) ? hit.cpu : 0};
  if (reads(kPidField)) origin.thread.pid = hit.thread->pid;
  return origin;
}

void StackSums::forget_origin(EntryKey& key) {
  key.offset = 0;
  key.thread_cpu = origins_.number({origins_[key.thread_cpu].run});
}

void StackSums::fold_code(EntryKey& key) {
  store::GroupKey& group = key.group;
  key.offset = 0;
  do {
    if (kind_of(group) == kRareModules) return;
    group.code = kind_of(group) == kOneFunction ? catalog_.module_code(group.code) : 0;
    ++group.event;
  } while (closed_ && !kept_codes_.contains(code_value(group)));
}

std::uint32_t StackSums::frame_bytes(store::Id function) {
  trim_names_();
  const Code& code = catalog_.code(function).name;
  return kShownFrameBytes +
         static_cast<std::uint32_t>(kCopiesOfName * (code.name.size() + code.module->name.size()));
}

std::uint64_t StackSums::fit_owners(std::uint64_t room, bool shown) {
  const auto name_bytes = [&](const EntryKey& key) {
    if (!shown) return kOriginBytes;
    trim_names_();
    const Owner& owner = catalog_.owner(key.group.owner).name;
    const std::size_t names = owner.process.size() + owner.container.size() + owner.cgroup.size();
    return static_cast<std::uint32_t>(reads(kOwnerField) ? kShownFrameBytes + kCopiesOfName * names
                                                         : sizeof owner + 2 * names);
  };
  const auto fold = [this](EntryKey& key) {
    kept_owners_.erase(std::exchange(key.group.owner, kRareOwners));
  };
  const store::Folded folded = store::fold_values(
      entries_, {[](const EntryKey& key) { return key.group.owner; }, fold, 0, name_bytes, false},
      {room, shown});
  folded_names_ = folded_names_ || (folded.any && reads(kOwnerField));
  return folded.cost;
}

std::uint64_t StackSums::fit_codes(std::uint64_t room, bool shown) {
  const auto name_bytes = [&](const EntryKey& key) -> std::uint32_t {
    if (!shown) return 0;
    return kind_of(key.group) == kOneFunction ? frame_bytes(key.group.code) : 2 * kShownFrameBytes;
  };
  const auto fold = [this](EntryKey& key) {
    kept_codes_.erase(code_value(key.group));
    trim_names_();
    fold_code(key);
  };
  const store::Folded folded = store::fold_values(entries_,
                                                  {[](const EntryKey& key) { return code_value(key.group); },
                                                   fold, shown ? kShownStackBytes : kEntryBytes, name_bytes},
                                                  {room, shown});
  folded_names_ = folded_names_ || folded.any;
  return folded.cost;
}

std::uint64_t StackSums::fit_origins(std::uint64_t room, bool shown) {
  if (!reads(kOffsetField | kPidField | kThreadField | kCpuField)) return 0;
  const auto value = [this](const EntryKey& key) {
    return origins_[key.thread_cpu].known
               ? mix(mix(mix(0, code_value(key.group)), key.offset), key.thread_cpu)
               : 0;
  };
  std::vector<bool> charged(origins_.size());
  const auto bytes = [&](const EntryKey& key) {
    // A thread costs only once, though many functions ran in it.
    std::uint32_t cost = charged[key.thread_cpu] ? 0 : shown ? kShownFrameBytes : kOriginBytes;
    charged[key.thread_cpu] = true;
    if (shown && reads(kOffsetField) && kind_of(key.group) == kOneFunction)
      cost += frame_bytes(key.group.code);
    return cost;
  };
  const auto fold = [&](EntryKey& key) {
    charged[key.thread_cpu] = false;
    forget_origin(key);
  };
  const store::Folded folded = store::fold_values(
      entries_, {value, fold, shown ? kShownStackBytes : kEntryBytes, bytes}, {room, shown});
  folded_origins_ = folded_origins_ || folded.any;

  const Origins old = std::exchange(origins_, {});
  for (store::Entry& entry : entries_) entry.key.thread_cpu = origins_.number(old[entry.key.thread_cpu]);
  store::coalesce_entries(entries_);
  return folded.cost;
}

void StackSums::fit_stacks(std::uint64_t room, bool shown) {
  store::StackCosts costs{kSummedNodeBytes, kEntryBytes, 0,
                          [](const store::Site&) { return kSummedSiteBytes; }};
  std::unordered_set<store::Id> sampled;
  if (shown) {
    for (const store::Entry& entry : entries_) {
      if (!reads(kOffsetField) && kind_of(entry.key.group) == kOneFunction)
        sampled.insert(entry.key.group.code);
    }
    // A call tree repeats a stack below each of the frames that stand above it, such as its threads.
    const bool repeated = (fields_ & ~(kModuleField | kCodeField | kOffsetField)) != 0;
    costs = {kShownNodeBytes, kShownStackBytes, repeated ? kShownNodeBytes : kExportedCallBytes,
             [&](const store::Site& site) {
               return sampled.contains(site.function) ? 0 : frame_bytes(site.function);
             }};
  }
  folded_stacks_ = store::fold_stacks(tree_, entries_, costs, {room, shown}).any || folded_stacks_;
}

void StackSums::fit(std::uint64_t room, bool shown) {
  std::uint64_t left = room;
  const auto use = [&](std::uint64_t cost) { left -= std::min(cost, left); };
  use(fit_owners(room / 8, shown));
  // Figures by function come first, and what they leave goes to addresses and threads, and then to stacks.
  use(fit_codes(left / 4 * 3, shown));
  use(fit_origins(tree_.trie.nodes().size() > store::kStackRoots ? left / 2 : left, shown));
  fit_stacks(left, shown);
}

/// An export that keeps the heaviest stacks would drop a bystander's rare ones along with the others.
void StackSums::fit_number_of_stacks() {
  const bool any_folded = folded_stacks_ || std::ranges::count(tree_.sites(), store::Site()) > 0;
  if (bounds_.stacks == 0 || entries_.size() <= bounds_.stacks || !any_folded) return;
  std::size_t stackless = 0;
  for (std::size_t at = 0; at < entries_.size(); ++at) {
    EntryKey key = entries_[at].key;
    if (at > 0) key.stack = entries_[at - 1].key.stack;
    if (at == 0 || key != entries_[at - 1].key) ++stackless;
  }
  // Each of those may stay twice: in a folded stack, and in a whole one.
  const std::size_t room = bounds_.stacks - std::min(2 * stackless, bounds_.stacks / 2);
  store::fold_stacks(tree_, entries_, {.node = 0, .entry = 1}, {room, true});
}

bool StackSums::start_over() {
  copier_.reset();
  store::coalesce_entries(entries_, sorted_);
  fit(bounds_.bytes / 4 * 3, true);
  if (!folded_early_ || std::exchange(closed_, true)) {
    fit_number_of_stacks();
    entries_.shrink_to_fit();
    return false;
  }
  for (const store::Entry& entry : std::exchange(entries_, {})) {
    kept_codes_.insert(code_value(entry.key.group));
    kept_owners_.insert(entry.key.group.owner);
  }
  sorted_ = 0;
  tree_ = {};
  origins_ = {};
  return true;
}

const Code& StackSums::code_of(const store::GroupKey& key) {
  if (kind_of(key) == kOneFunction) return catalog_.code(key.code, key.state.context).name;
  const bool named = store::code_is_named(key.code);
  const Module* module = kind_of(key) == kRareModules
                             ? &rare_modules_
                             : &catalog_.module(store::module_of_code(key.code), key.state.context).name;
  const char* name = module == &rare_modules_ ? kRareModulesName
                     : named                  ? "[rare functions]"
                                              : "[rare unnamed code]";
  return rare_codes_.try_emplace({module, named}, Code{module, name, 0, 0, named, true}).first->second;
}

void StackSums::replay(const Show& show) {
  const store::Stacks stacks = std::exchange(tree_, {}).stacks();
  const auto caller_at = [&](const store::Site& site, Context context) {
    if (site.function == 0) return Caller();
    const auto& [code, wanted, marks] = catalog_.code(site.function, context);
    return Caller{&code, code.stored_start + site.offset, wanted};
  };
  std::vector<Caller> known(stacks.sites.size());
  std::vector<Caller> callers;
  for (const auto& [key, amount] : std::exchange(entries_, {})) {
    const Context context = key.group.state.context;
    const Code& code = code_of(key.group);
    const Origin& origin = origins_[key.thread_cpu];
    Hit hit{.event = key.group.event / kCodeKinds,
            .amount = amount,
            .owner = key.group.owner == kRareOwners ? &rare_owners_
                                                    : &catalog_.owner(key.group.owner, context).name,
            .state = key.group.state,
            .module = code.module,
            .named = code.named,
            .code = &code,
            .thread = origin.known ? &origin.thread : nullptr,
            .cpu = origin.cpu,
            .has_offset = origin.known,
            .offset = code.stored_start + key.offset,
            .has_stack = key.stack != kNoStack};
    callers.clear();
    std::uint32_t node = hit.has_stack ? key.stack : store::kWholeRoot;
    for (; node >= store::kStackRoots; node = stacks.nodes[node].parent) {
      const std::uint32_t site = stacks.nodes[node].frame;
      if (known[site].code == nullptr) known[site] = caller_at(stacks.sites[site], Context::unknown);
      callers.push_back(context == Context::idle ? caller_at(stacks.sites[site], context) : known[site]);
    }
    hit.truncated = node == store::kTruncatedRoot;
    hit.callers = callers;
    show(*origin.run, hit);
  }
}

std::vector<std::string> StackSums::notes() const {
  std::vector<std::string> notes;
  const auto note = [&](const char* what) {
    notes.push_back(fmt::format("To bound the daemon's memory, {}; pmcctl export keeps them all.", what));
  };
  if (folded_names_) note("the rarest functions, modules or processes are summed up as [rare ...]");
  if (folded_origins_) note("the rarest addresses, threads and CPUs are left out, as after a roll-up");
  if (folded_stacks_) note("the rarest stacks are folded");
  return notes;
}

}  // namespace

std::unique_ptr<HitSums> make_stack_sums(const Bounds& bounds, unsigned fields, Catalog& catalog,
                                         std::function<void()> trim_names) {
  return std::make_unique<StackSums>(bounds, fields, catalog, std::move(trim_names));
}

}  // namespace pmc::query
