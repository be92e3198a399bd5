// SPDX-License-Identifier: GPL-2.0-or-later
// The parts of a function's name that change from build to build, or from run to run.
#include <algorithm>
#include <array>
#include <optional>

#include "query/compare/matching.h"

namespace pmc::query {
namespace {

constexpr auto kTagWords = std::to_array<std::string_view>({"llvm", "lto_priv", "__uniq"});
constexpr auto kCloneWords =
    std::to_array<std::string_view>({"isra", "constprop", "part", "cold", "localalias", "specialized"});
constexpr auto kNumberedClasses = std::to_array<std::string_view>(
    {"$$Lambda$", "$Proxy", "GeneratedMethodAccessor", "GeneratedConstructorAccessor"});

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::size_t kRustHashDigits = 16;
constexpr std::size_t kFewestAddressDigits = 8;

std::size_t digits_at(std::string_view text, std::size_t place, std::string_view digits) {
  return std::min(text.find_first_not_of(digits, place), text.size()) - place;
}

struct Suffix {
  std::size_t start = 0;
  bool tag = false;
};

/// A compiler's ".WORD.NUMBER" or ".cold" at the very end. In Go's "main.part.weigh", part is a type.
std::optional<Suffix> plain_suffix(std::string_view name) {
  std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  std::string_view word = name.substr(dot + 1);
  if (word == "cold" || word == "localalias") return Suffix{dot};
  if (word.empty() || digits_at(word, 0, kDecimalDigits) != word.size()) return std::nullopt;
  name = name.substr(0, dot);
  dot = name.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  word = name.substr(dot + 1);
  const bool tag = std::ranges::count(kTagWords, word) > 0;
  if (!tag && std::ranges::count(kCloneWords, word) == 0) return std::nullopt;
  return Suffix{dot, tag};
}

/// The demangler writes each suffix as " [clone .isra.0]". An OpenMP region looks alike, and is no clone.
std::optional<Suffix> last_suffix(std::string_view name) {
  constexpr std::string_view kOpening = " [clone ";
  if (!name.ends_with(']')) return plain_suffix(name);
  const std::size_t open = name.rfind(kOpening);
  if (open == std::string_view::npos) return std::nullopt;
  const std::optional<Suffix> inner =
      plain_suffix(name.substr(0, name.size() - 1).substr(open + kOpening.size()));
  if (!inner || inner->start != 0) return std::nullopt;
  return Suffix{open, inner->tag};
}

std::string_view without_rust_hash(std::string_view name) {
  const std::size_t hash = name.rfind("::h");
  const bool hashed = hash != std::string_view::npos && name.size() == hash + 3 + kRustHashDigits &&
                      digits_at(name, hash + 3, kHexDigits) == kRustHashDigits;
  return hashed ? name.substr(0, hash) : name;
}

/// The length of "/0x00007f8e44000a08" at `place`, or of the "/1831932724" that stood there before Java 15.
std::size_t class_address_at(std::string_view name, std::size_t place) {
  if (name.substr(place + 1).starts_with("0x")) {
    const std::size_t digits = digits_at(name, place + 3, kHexDigits);
    return digits >= kFewestAddressDigits ? 3 + digits : 0;
  }
  const std::size_t digits = name[place] == '/' ? digits_at(name, place + 1, kDecimalDigits) : 0;
  return digits > 0 && name.substr(0, place).find("Lambda") != std::string_view::npos ? 1 + digits : 0;
}

std::string strip_name(std::string_view name, bool clones) {
  std::string kept;
  for (auto suffix = last_suffix(name); suffix && suffix->start > 0; suffix = last_suffix(name)) {
    if (!suffix->tag && !clones) kept.insert(0, name.substr(suffix->start));
    name = name.substr(0, suffix->start);
  }
  name = without_rust_hash(name);
  std::string stem;
  for (std::size_t place = 0; place < name.size();) {
    const std::size_t address = name[place] == '/' || name[place] == '.' ? class_address_at(name, place) : 0;
    if (address == 0) stem += name[place];
    place += std::max<std::size_t>(address, 1);
  }
  return stem + kept;
}

}  // namespace

std::string untagged_name(std::string_view name) {
  return strip_name(name, false);
}

std::string stable_name(std::string_view name) {
  std::string stable = strip_name(name, true);
  for (const std::string_view kind : kNumberedClasses) {
    const std::size_t found = stable.find(kind);
    if (found == std::string::npos) continue;
    stable.erase(found + kind.size(), digits_at(stable, found + kind.size(), kDecimalDigits));
  }
  return stable;
}

}  // namespace pmc::query
