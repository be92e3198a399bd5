// SPDX-License-Identifier: GPL-2.0-or-later
// One store's names, read when they are first met, with the filter's verdict on each.
#pragma once

#include <memory_resource>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/model/idle.h"
#include "query/code_cache.h"
#include "query/direct_mapped_cache.h"
#include "query/hit.h"
#include "query/matcher.h"
#include "store/scan.h"

namespace pmc::query {

/// What `read` gives, unless the store is damaged there.
template <typename Value, typename Read>
Value read_or(const Read& read, Value otherwise) {
  try {
    return read();
  } catch (const store::Damaged&) {
    return otherwise;
  }
}

/// What it returns stays in place, unless it is trimmed. A name that is damaged reads as "[damaged]".
class Catalog {
 public:
  template <typename Name>
  struct Entry {
    Name name;
    bool wanted = true;
    std::uint8_t stack_marks = 0;  ///< Of code, as Matcher::stack_marks() gives them.
  };

  Catalog(store::Scan& scan, const Selection& selection, Matcher& matcher);

  const EventKind& event(store::Id id);
  const Entry<Owner>& owner(store::Id id);
  const Entry<Module>& module(store::Id id) {
    const auto* recent = recent_modules_.find(id);
    return recent != nullptr ? **recent : read_module(id);
  }
  const Entry<Code>& code(store::Id id);
  /// What stands for a function in a summary.
  store::Id module_code(store::Id function);
  Clue clue(store::Id function);
  /// What a function is in a stack that has interpreted frames.
  enum class Role : std::uint8_t { native, plumbing, interpreted };
  Role role(store::Id function);

  // Samples whose context is Context::idle go by these names, whatever they were stored under.
  const Entry<Owner>& owner(store::Id id, Context context);
  const Entry<Module>& module(store::Id id, Context context);
  const Entry<Code>& code(store::Id id, Context context);

  [[nodiscard]] std::vector<std::string> line_problems() const { return code_cache_.problems(); }

  /// Forgets its functions if they take more than half of `bytes`, and everything if its modules and owners
  /// do. Returns whether it has forgotten any. What it returned before is then gone.
  bool trim(std::size_t bytes);
  void forget_functions();

 private:
  const Entry<Module>& read_module(store::Id id);
  bool wants(const Module& module);
  const Entry<Owner>& special_owner(const char* process);

  store::Scan& scan_;
  Matcher& matcher_;
  CodeCache code_cache_;
  std::size_t code_bytes_ = 0;   ///< Of the names in codes_ and idle_codes_.
  std::size_t other_bytes_ = 0;  ///< Of the modules and owners.
  std::unordered_map<store::Id, EventKind> events_;
  std::unordered_map<store::Id, Entry<Owner>> owners_;
  std::unordered_map<store::Id, Entry<Module>> modules_;
  /// Functions are many, and go all at once. Among other blocks, they would leave holes that nothing fills.
  std::pmr::monotonic_buffer_resource code_memory_;
  std::pmr::unordered_map<store::Id, Entry<Code>> codes_{&code_memory_};
  DirectMappedCache<const Entry<Module>*> recent_modules_;
  std::unordered_map<store::Id, store::Id> module_codes_;
  std::unordered_map<store::Id, Clue> clues_;
  std::unordered_map<store::Id, Role> roles_;
  std::unordered_map<const char*, Entry<Owner>> special_owners_;
  Entry<Module> idle_module_{idle_module()};
  std::unordered_map<store::Id, Entry<Code>> idle_codes_;
};

}  // namespace pmc::query
