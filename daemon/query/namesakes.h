// SPDX-License-Identifier: GPL-2.0-or-later
// Namesakes are functions of one build that have one name, such as two static ones. A tag tells them apart:
// "step [0x1139]" has the function's start, and "step [net/util.c]" its source file.
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "base/model/index.h"
#include "query/keys.h"

namespace pmc::query {

/// Whether a function's start says which one it is.
bool is_known_by_start(const Code& code);
/// Its start, or 0 if that does not tell it from its namesakes. A JIT compiles a function many times, and an
/// edit of a source file moves its functions. Only nameless ones, such as `<lambda>`, share a qualified name.
std::uint64_t telling_start(const Code& code);

struct ScopedCode {
  const Code* code = nullptr;  ///< Null for what needs no tag.
  std::string_view scope;      ///< Where one build has a name twice, all of that name in the scope get tags.
};

/// The tags of those that need one, by their index. A tag is the source file if `reads_files` allows
/// looking for it and that settles it, and otherwise the start.
std::map<std::size_t, std::string> namesake_tags(std::span<const ScopedCode> functions, bool reads_files);

std::string name_with_tag(std::string_view name, std::string_view tag);
std::string name_with_start(std::string_view name, const Code& code);
/// Keeps brackets that look like a part of the name itself, as in "f() [clone .cold]".
std::string without_tag(const std::string& name);

/// Whether a pattern of --function, with or without a tag, names the code. A source file as a tag matches
/// only if `reads_files` allows opening the module's file.
bool is_named_by(const std::string& pattern, const Code& code, bool reads_files);

/// Tags the rows of a table. Which names are shared is only known after a scan. So during it, each function
/// of each build gets rows of its own, and those that need not be apart are joined afterwards.
class NamesakeRows {
 public:
  explicit NamesakeRows(const Keys& keys) : keys_(keys) {}

  /// Whether rows by these keys are of functions.
  [[nodiscard]] bool matter() const;
  /// Adds a label that tells the hit's function from all others.
  void mark(const Hit& hit, std::vector<Label>& labels);
  /// Takes the marks off, and leaves each distinct row once. Returns each row's new number. Call it once.
  std::vector<std::uint32_t> settle(std::vector<std::vector<Label>>& rows);

 private:
  const Keys& keys_;
  std::vector<ScopedCode> functions_;  ///< By mark.
  Index marks_;
};

}  // namespace pmc::query
