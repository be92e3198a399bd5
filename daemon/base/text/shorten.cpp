// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/shorten.h"

#include <algorithm>
#include <vector>

namespace pmc::text {
namespace {

constexpr std::string_view kDots = "..";
constexpr std::size_t kNowhere = std::string_view::npos;

bool begins_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80;
}

std::size_t characters(std::string_view text) {
  return std::ranges::count_if(text, begins_character);
}

/// The byte at which character number `index` begins.
std::size_t byte_of(std::string_view text, std::size_t index) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (begins_character(text[at]) && index-- == 0) return at;
  }
  return text.size();
}

/// For each byte, how many brackets enclose it. A bracket counts as outside itself.
std::vector<int> nesting(std::string_view name) {
  std::vector<int> depths(name.size());
  int depth = 0;
  std::size_t operator_end = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const char c = name[at];
    if (at > 0 && name[at - 1] == 'r' && name.substr(0, at).ends_with("operator"))
      operator_end = name.find_first_not_of("<>=-", at);
    const bool bracket = at >= operator_end && !(c == '>' && at > 0 && name[at - 1] == '-');
    if (bracket && (c == '>' || c == ')' || c == ']' || c == '}')) depth = std::max(depth - 1, 0);
    depths[at] = depth;
    if (bracket && (c == '<' || c == '(' || c == '[' || c == '{')) ++depth;
  }
  return depths;
}

/// Replaces with dots what lies within each bracket at `level` for which `chosen(position)` holds.
template <typename Chosen>
std::string fold(std::string_view name, int level, Chosen chosen) {
  const std::vector<int> depths = nesting(name);
  std::string folded;
  folded.reserve(name.size());
  for (std::size_t at = 0; at < name.size(); ++at) {
    folded += name[at];
    std::size_t end = at + 1;
    while (depths[at] == level && end < name.size() && depths[end] > level) ++end;
    if (end - at - 1 > kDots.size() && chosen(at)) {
      folded += kDots;
      at = end - 1;
    }
  }
  return folded;
}

bool follows_word(std::string_view name, std::size_t at) {
  return at > 0 && std::string_view(" .:").find(name[at - 1]) == kNowhere;
}

/// Go's `pkg.(*Type).Method` and Rust's `<Type as Trait>::method` open with a bracket that is the
/// name itself, so only brackets that follow a word are folded at the outermost level.
std::string fold_arguments(std::string_view name, int level, std::string_view brackets) {
  if (name.find_first_of(brackets) == kNowhere) return std::string(name);
  return fold(name, level, [&](std::size_t at) {
    return brackets.find(name[at]) != kNowhere && (level > 0 || follows_word(name, at));
  });
}

/// The first place outside all brackets where `text` stands.
std::size_t find_outside(std::string_view name, std::string_view text, std::size_t from = 0) {
  const std::vector<int> depths = nesting(name);
  std::size_t at = name.find(text, from);
  while (at != kNowhere && depths[at] != 0) at = name.find(text, at + 1);
  return at;
}

/// Only C++ templates have one: `void f<int>()`.
std::string drop_return_type(const std::string& name) {
  const std::size_t parameters = std::min(name.rfind(">("), name.find("operator"));
  if (name.find(">(") == kNowhere) return name;
  const std::vector<int> depths = nesting(name);
  for (std::size_t at = parameters; at > 0; --at) {
    if (name[at] == ' ' && depths[at] == 0) return name.substr(at + 1);
  }
  return name;
}

/// `<a::b::Type as c::Trait>::method` becomes `Type::method`.
std::string drop_trait(const std::string& name) {
  const std::size_t as = name.find(" as ");
  const std::size_t close = find_outside(name, ">::");
  if (!name.starts_with('<') || close == kNowhere) return name;
  return name.substr(1, std::min(as, close) - 1) + name.substr(close + 1);
}

std::string drop_package_path(const std::string& name) {
  if (name.find(' ') != kNowhere) return name;
  const std::size_t slash = name.rfind('/', name.find_first_of("(["));
  return slash == kNowhere || name.find("::") != kNowhere ? name : name.substr(slash + 1);
}

/// Keeps at least a function and its class.
std::string drop_scopes(std::string name, std::size_t width) {
  std::string prefix;
  while (characters(name) + prefix.size() > width) {
    const std::size_t first = find_outside(name, "::");
    if (first == kNowhere || find_outside(name, "::", first + 2) == kNowhere) break;
    name.erase(0, first + 2);
    prefix = kDots;
  }
  return prefix + name;
}

/// "f" for "f<..>(..) const [clone .cold]". An operator keeps its signs, and "+0x10" or a namesake's tag
/// stays.
std::string without_arguments(const std::string& name) {
  std::string bare = name;
  for (const std::string_view part : {"<..>", "(..)", " const", " volatile", "[abi:cxx11]", "[..]"}) {
    for (std::size_t at = bare.find(part); at != kNowhere; at = bare.find(part, at))
      bare.erase(at, part.size());
  }
  return bare;
}

/// The last scope of a name. A closure or a hash says nothing by itself, so the function around it counts.
std::string own_name(const std::string& name) {
  std::vector<std::string> scopes;
  for (std::size_t begin = 0, end = 0; end != kNowhere; begin = end + 2) {
    end = find_outside(name, "::", begin);
    scopes.push_back(name.substr(begin, end - begin));
  }
  constexpr std::size_t kRustHashLength = 17;
  if (scopes.size() > 1 && scopes.back().size() == kRustHashLength && scopes.back().starts_with('h') &&
      scopes.back().find_first_not_of("0123456789abcdef", 1) == kNowhere)
    scopes.pop_back();
  const auto closure = std::find_if(scopes.begin() + 1, scopes.end(),
                                    [](const std::string& scope) { return scope.starts_with('{'); });
  if (closure != scopes.end()) {
    const std::string offset = name.substr(std::min(name.rfind("+0x"), name.size()));
    return (closure - scopes.begin() > 1 ? std::string(kDots) : "") + closure[-1] + "::{..}" + offset;
  }
  return (scopes.size() > 1 ? std::string(kDots) : "") + scopes.back();
}

std::string cut_middle(std::string_view name, std::size_t width) {
  if (width <= kDots.size()) return std::string(name.substr(0, byte_of(name, width)));
  const std::size_t head = (width - kDots.size()) / 2;
  const std::size_t tail = width - kDots.size() - head;
  return std::string(name.substr(0, byte_of(name, head))) + std::string(kDots) +
         std::string(name.substr(byte_of(name, characters(name) - tail)));
}

}  // namespace

std::string shorten(std::string_view name, std::size_t width) {
  std::string text(name);
  const auto too_long = [&] { return characters(text) > width; };
  if (too_long()) text = fold_arguments(text, 0, "(");
  for (int level = 2; level >= 0 && too_long(); --level) text = fold_arguments(text, level, "<[");
  if (too_long()) text = drop_return_type(text);
  if (too_long()) text = drop_trait(text);
  if (too_long()) text = drop_package_path(text);
  if (!too_long()) return text;
  const std::string scoped = without_arguments(text);
  text = drop_scopes(text, width);
  if (too_long()) text = drop_scopes(scoped, width);
  if (too_long() || (text.starts_with("..{") && scoped.find("::{") != kNowhere)) text = own_name(scoped);
  return too_long() ? cut_middle(text, width) : text;
}

}  // namespace pmc::text
