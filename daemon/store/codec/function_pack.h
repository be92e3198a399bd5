// SPDX-License-Identifier: GPL-2.0-or-later
// Functions of one module that have neighbouring IDs, in one blob. That takes a sixth of the room of a row
// for each.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/contents.h"

namespace pmc::store {

/// Either all of its functions are named, or none is.
class FunctionPack {
 public:
  FunctionPack(Id module, bool named, Id first) : module_(module), named_(named), first_(first) {}
  /// Throws Damaged.
  explicit FunctionPack(std::string_view blob);
  [[nodiscard]] std::string encode() const;

  /// Returns its ID.
  Id add(const Function& function);

  [[nodiscard]] Id first() const { return first_; }
  [[nodiscard]] Id size() const { return static_cast<Id>(members_.size()); }
  [[nodiscard]] bool holds(Id id) const { return id - first_ < size(); }
  [[nodiscard]] bool named() const { return named_; }
  [[nodiscard]] Function function(Id id) const;
  /// Equal for equal functions of a module.
  [[nodiscard]] std::uint64_t hash(Id id) const;
  static std::uint64_t hash(const Function& function);

 private:
  /// The name of unnamed code ends in its address, which need not be stored as text.
  struct Member {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::uint64_t address = 0;  ///< 0 if the text is the whole name.
    std::size_t text_end = 0;   ///< In texts_.
  };
  [[nodiscard]] std::string_view text(std::size_t index) const;

  Id module_ = 0;
  bool named_ = false;
  Id first_ = 0;
  std::vector<Member> members_;
  std::string texts_;
};

}  // namespace pmc::store
