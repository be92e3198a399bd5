// SPDX-License-Identifier: GPL-2.0-or-later
// Which functions get one row. Within a build, a function is known by where it starts. Across builds,
// the functions of one module and stable name are a family, which is split as finely as all builds allow.
#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "base/text/path_ends.h"
#include "query/compare/matching.h"
#include "query/namesakes.h"

namespace pmc::query {
namespace {

/// A function with less of its family's samples may lack them in another build by chance.
constexpr double kMinorPart = 0.05;

/// One function of one build.
struct Member {
  std::vector<const Code*> codes;
  std::array<double, 2> samples{};  ///< By side.
  std::string untagged;

  [[nodiscard]] const Code& code() const { return *codes.back(); }
  [[nodiscard]] bool generated() const { return code().module->kind == ModuleKind::jit; }
};
using Members = std::vector<const Member*>;
using Partition = std::vector<Members>;

template <typename KeyOf>
Partition members_by(const Members& members, const KeyOf& key_of) {
  std::map<decltype(key_of(*members.front())), Members> groups;
  for (const Member* member : members) groups[key_of(*member)].push_back(member);
  Partition parts;
  for (auto& [key, group] : groups) parts.push_back(std::move(group));
  return parts;
}

Partition by_build(const Members& members) {
  return members_by(members,
                    [](const Member& each) -> std::string_view { return each.code().module->identity; });
}

Partition by_untagged_name(const Members& members) {
  return members_by(members, [](const Member& each) -> std::string_view { return each.untagged; });
}

Partition by_size(const Members& members) {
  return members_by(members, [](const Member& each) { return each.code().size; });
}

std::array<double, 2> samples_of(const Members& members) {
  std::array<double, 2> sum{};
  for (const Member* member : members) sum = {sum[0] + member->samples[0], sum[1] + member->samples[1]};
  return sum;
}

/// Whether one build has every size that occurs, and no build has any twice.
bool sizes_tell(const Members& namesakes, const Partition& builds) {
  const std::size_t sizes = by_size(namesakes).size();
  return !namesakes.front()->generated() &&
         std::ranges::any_of(builds, [&](const Members& build) { return build.size() == sizes; }) &&
         std::ranges::all_of(builds,
                             [](const Members& build) { return by_size(build).size() == build.size(); });
}

/// Pairs the first of each build, the second, and so on, if all have as many. Those with less than
/// `least` of their build's samples are left out of that, and share a row.
std::optional<Partition> by_order(const Partition& builds, double least) {
  Partition rows;
  Members minor;
  for (const Members& build : builds) {
    const auto [before, after] = samples_of(build);
    Members major;
    for (const Member* member : build)
      (member->samples[0] + member->samples[1] < least * (before + after) ? minor : major).push_back(member);
    if (&build == &builds.front()) rows.resize(major.size());
    if (major.size() != rows.size()) return std::nullopt;
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row].push_back(major[row]);
  }
  if (!minor.empty()) rows.push_back(minor);
  return rows;
}

Partition split_namesakes(const Members& namesakes, Matching& matching) {
  const Partition builds = by_build(namesakes);
  if (sizes_tell(namesakes, builds)) return by_size(namesakes);
  for (const double least : {0.0, kMinorPart}) {
    if (std::optional<Partition> rows = by_order(builds, least)) return std::move(*rows);
  }
  matching.merged.push_back(namesakes.front()->untagged);
  return {namesakes};
}

/// Whether they are one of the base alone, and one of the new side alone.
bool replace_each_other(const Members& members) {
  if (members.size() != 2) return false;
  const auto& [first, second] = std::pair(members[0]->samples, members[1]->samples);
  return (first[0] == 0 && second[1] == 0) || (first[1] == 0 && second[0] == 0);
}

/// Each function has a row. But one place may have had other names on the two sides, and a runtime may
/// have generated a class anew.
Partition split_in_one_build(const Members& family) {
  Partition rows;
  for (const Members& place :
       members_by(family, [](const Member& each) { return telling_start(each.code()); })) {
    for (const Members& alike : replace_each_other(place) ? Partition{place} : by_untagged_name(place)) {
      if (replace_each_other(alike)) {
        rows.push_back(alike);
      } else {
        for (const Member* member : alike) rows.push_back({member});
      }
    }
  }
  return rows;
}

/// Where the two sides have as many functions of a name, and none in common, those have moved.
std::optional<Partition> pair_moved(const Members& family) {
  const auto is_on_both = [](const Member* each) { return each->samples[0] > 0 && each->samples[1] > 0; };
  if (std::ranges::any_of(family, is_on_both)) return std::nullopt;
  const Partition sides = members_by(family, [](const Member& each) { return each.samples[0] > 0; });
  return sides.size() == 2 ? by_order(sides, 0) : std::nullopt;
}

/// Functions of one name in different source files are different ones, unless the file has moved, as it does
/// with each release's folder.
Partition split_sources(const Members& family) {
  const auto end_of_path = [](const Member& each) { return text::last_parts(each.code().module->path, 2); };
  Partition rows;
  for (const Members& file : members_by(family, end_of_path)) {
    std::optional<Partition> moved = pair_moved(file);
    if (!moved) moved = members_by(file, [](const Member& each) { return &each; });
    rows.insert(rows.end(), moved->begin(), moved->end());
  }
  return rows;
}

Partition split_family(const Members& family, Matching& matching) {
  if (family.front()->code().module->kind == ModuleKind::interpreted) return split_sources(family);
  if (by_build(family).size() == 1) return split_in_one_build(family);
  const Partition names = by_untagged_name(family);
  // If the compiler has cut the function up in another way, only the sum of its pieces is comparable.
  const std::array<double, 2> all = samples_of(family);
  const auto one_sided = [&](const Members& namesakes) {
    const auto [before, after] = samples_of(namesakes);
    return (after == 0 && before > kMinorPart * all[0]) || (before == 0 && after > kMinorPart * all[1]);
  };
  if (all[0] > 0 && all[1] > 0 && std::ranges::any_of(names, one_sided)) return {family};
  Partition rows;
  for (const Members& namesakes : names) {
    for (Members& row : split_namesakes(namesakes, matching)) rows.push_back(std::move(row));
  }
  return rows;
}

/// As much of the name as all members have.
std::string common_name(const Members& row, std::string_view stable) {
  const Member& first = *row.front();
  if (std::ranges::all_of(row, [&](const Member* each) { return each->code().name == first.code().name; }))
    return first.code().name;
  if (std::ranges::all_of(row, [&](const Member* each) { return each->untagged == first.untagged; }))
    return first.untagged;
  return std::string(stable);
}

void name_rows(const Partition& rows, std::string_view stable, Matching& matching) {
  std::map<std::string, int> uses;
  for (const Members& row : rows) ++uses[common_name(row, stable)];
  for (const Members& row : rows) {
    std::string name = common_name(row, stable);
    if (uses[name] > 1) {
      const Member& representative =
          **std::ranges::max_element(row, {}, [](const Member* each) { return each->samples[1]; });
      name = representative.generated() ? representative.code().name
                                        : name_with_start(name, representative.code());
    }
    for (const Member* member : row) {
      for (const Code* code : member->codes) matching.functions[code] = name;
    }
  }
}

}  // namespace

void pair_functions(const std::vector<SampledFunction>& sampled, Matching& matching) {
  // A build's members come in the order of their addresses. A JIT compiles one function many times, to
  // many places, so its code goes by name; that of a hidden class holds the class's address.
  using Identity = std::tuple<std::string_view, std::uint64_t, std::size_t, std::string_view>;
  std::map<std::pair<std::string_view, std::string_view>, std::map<Identity, Member>> families;
  for (const SampledFunction& each : sampled) {
    if (each.stable.empty()) continue;
    const Code& code = *each.code;
    const std::uint64_t start = telling_start(code);
    Member& member = families[{matching.module_name(*code.module), each.stable}]
                             [{code.module->identity, start, code.name.size(), code.name}];
    if (member.codes.empty()) member.untagged = untagged_name(code.name);
    member.codes.push_back(&code);
    member.samples.at(each.side) += static_cast<double>(each.samples);
  }
  for (const auto& [key, members] : families) {
    if (members.size() == 1) continue;  // It keeps its name.
    Members family;
    for (const auto& [identity, member] : members) family.push_back(&member);
    name_rows(split_family(family, matching), key.second, matching);
  }
}

}  // namespace pmc::query
