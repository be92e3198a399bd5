// SPDX-License-Identifier: GPL-2.0-or-later
// Which builds are one program or library. Each starts as a file of its own, and files are joined by
// ever weaker evidence. Every step looks its partners up, so thousands of files cost no more each.
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text/path_ends.h"
#include "query/compare/matching.h"

namespace pmc::query {
namespace {

constexpr unsigned kInBase = 1;
constexpr unsigned kInNew = 2;
constexpr unsigned kInBoth = kInBase | kInNew;

/// A feature that more files have, such as a function `main`, says nothing of which is which.
constexpr std::size_t kMostCandidates = 8;
constexpr std::size_t kMostComparedFolders = 8;

/// One or more builds that get one row.
struct MatchedFile {
  std::vector<const Module*> modules;  ///< Empty once it is joined to another.
  unsigned sides = 0;
  std::array<std::set<std::string_view>, 2> builds;     ///< By side.
  std::map<std::string_view, std::uint64_t> functions;  ///< Samples by stable name.
  std::uint64_t samples = 0;                            ///< In those.
  const Module* representative = nullptr;  ///< It gives the name, and is on the new side if any is.
};
using Files = std::vector<MatchedFile*>;

void join(MatchedFile& file, MatchedFile& other) {
  if ((file.sides & kInNew) == 0) file.representative = other.representative;
  file.modules.insert(file.modules.end(), other.modules.begin(), other.modules.end());
  file.sides |= other.sides;
  for (std::size_t side = 0; side < 2; ++side) file.builds.at(side).merge(other.builds.at(side));
  for (const auto& [name, samples] : other.functions) file.functions[name] += samples;
  file.samples += other.samples;
  other = {};
}

void join_all(const Files& files) {
  for (MatchedFile* file : files) {
    if (file != files.front()) join(*files.front(), *file);
  }
}

Files with_sides(Files files, std::initializer_list<unsigned> sides) {
  std::erase_if(files, [&](const MatchedFile* file) { return std::ranges::count(sides, file->sides) == 0; });
  return files;
}

bool cover_both_sides(const Files& files) {
  unsigned sides = 0;
  for (const MatchedFile* file : files) sides |= file->sides;
  return sides == kInBoth;
}

template <typename KeyOf>
std::map<std::string_view, Files> files_by(const Files& files, const KeyOf& key_of) {
  std::map<std::string_view, Files> groups;
  for (MatchedFile* file : files) {
    if (file->sides != 0) groups[key_of(*file)].push_back(file);
  }
  return groups;
}

std::string_view hottest_function(const MatchedFile& file) {
  const auto hottest =
      std::ranges::max_element(file.functions, {}, [](const auto& entry) { return entry.second; });
  return hottest == file.functions.end() ? "" : hottest->first;
}

/// Builds that both sides have are known by that, and are never joined to each other.
void join_successors(const Files& files) {
  join_all(with_sides(files, {kInBoth}).size() > 1 ? with_sides(files, {kInBase, kInNew}) : files);
}

void join_namesakes(const Files& files) {
  for (const auto& [path, alike] :
       files_by(files, [](const MatchedFile& file) -> std::string_view { return file.representative->path; }))
    join_successors(alike);
  // Two checkouts or releases of one tree.
  for (std::size_t folders = kMostComparedFolders; folders > 0; --folders) {
    const auto end_of = [&](const MatchedFile& file) {
      return text::last_parts(file.representative->path, folders + 1);
    };
    for (const auto& [end, alike] : files_by(with_sides(files, {kInBase, kInNew}), end_of)) {
      if (alike.size() == 2 && cover_both_sides(alike)) join_all(alike);
    }
  }
  for (const auto& [function, alike] : files_by(files, hottest_function)) {
    if (cover_both_sides(alike)) join_successors(alike);
  }
  // If nothing says which became which, only their sum can be compared.
  if (const Files rest = with_sides(files, {kInBase, kInNew}); cover_both_sides(rest)) join_all(rest);
}

/// "libssl.so.1.1" and "libssl.so.3" have one stem, as do "app-v1.9" and "app-v1.10".
std::string stem_of(const MatchedFile& file) {
  std::string name = file.representative->name;
  std::erase_if(name, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
  return name;
}

/// The part of a file's named samples that lie in functions which the other has too.
double shared_part(const MatchedFile& file, const MatchedFile& other) {
  std::uint64_t shared = 0;
  for (const auto& [name, samples] : file.functions) shared += other.functions.contains(name) ? samples : 0;
  return file.samples == 0 ? 0 : static_cast<double>(shared) / static_cast<double>(file.samples);
}

/// 0 if nothing says that they are the same program, and the higher the surer.
double similarity(const MatchedFile& removed, const MatchedFile& added) {
  if (std::ranges::any_of(removed.builds[0],
                          [&](std::string_view id) { return added.builds[1].contains(id); }))
    return 4;
  const double shared = (shared_part(removed, added) + shared_part(added, removed)) / 2;
  return (shared > 0.5 ? 1 + shared : 0) + (stem_of(removed) == stem_of(added) ? 1 : 0);
}

/// Two files whose similarity is above 0 share one of these.
std::vector<std::string> features_of(const MatchedFile& file) {
  std::vector<std::string> features{"stem " + stem_of(file)};
  for (const auto& side : file.builds) {
    for (const std::string_view id : side) features.push_back("build " + std::string(id));
  }
  for (const auto& [name, samples] : file.functions) features.push_back("function " + std::string(name));
  return features;
}

using Candidates = std::map<double, std::vector<std::pair<MatchedFile*, MatchedFile*>>, std::greater<>>;

Candidates renaming_candidates(const Files& files) {
  std::unordered_map<std::string, std::array<Files, 2>> files_by_feature;
  for (MatchedFile* file : with_sides(files, {kInBase, kInNew})) {
    for (std::string& feature : features_of(*file))
      files_by_feature[std::move(feature)].at(file->sides == kInBase ? 0 : 1).push_back(file);
  }
  std::set<std::pair<MatchedFile*, MatchedFile*>> pairs;
  for (const auto& [feature, sides] : files_by_feature) {
    if (std::max(sides[0].size(), sides[1].size()) > kMostCandidates) continue;
    for (MatchedFile* removed : sides[0]) {
      for (MatchedFile* added : sides[1]) pairs.emplace(removed, added);
    }
  }
  Candidates candidates;
  for (const auto& pair : pairs) {
    if (const double score = similarity(*pair.first, *pair.second); score > 0)
      candidates[score].push_back(pair);
  }
  return candidates;
}

void join_renamed(const Files& files, Matching& matching) {
  std::set<const MatchedFile*> settled;
  for (auto& [score, pairs] : renaming_candidates(files)) {
    std::erase_if(pairs, [&](const auto& pair) {
      return settled.contains(pair.first) || settled.contains(pair.second);
    });
    std::map<const MatchedFile*, int> partners;
    for (const auto& [removed, added] : pairs) {
      ++partners[removed];
      ++partners[added];
      settled.insert({removed, added});
    }
    // A file that fits two others equally well is paired with neither.
    for (const auto& [removed, added] : pairs) {
      if (partners[removed] > 1 || partners[added] > 1) continue;
      matching.renamed.emplace_back(removed->representative->name, added->representative->name);
      join(*added, *removed);
    }
  }
  std::ranges::sort(matching.renamed);
}

std::map<std::string_view, Files> files_by_name(const Files& files) {
  return files_by(files,
                  [](const MatchedFile& file) -> std::string_view { return file.representative->name; });
}

/// Where a name is shared, the path stands for it, or else the build; --module takes both.
void name_files(const Files& files, Matching& matching) {
  for (const auto& [name, namesakes] : files_by_name(files)) {
    auto by_path = files_by(
        namesakes, [](const MatchedFile& file) -> std::string_view { return file.representative->path; });
    for (const MatchedFile* file : namesakes) {
      const Module& representative = *file->representative;
      std::string label = representative.name;
      if (namesakes.size() > 1)
        label = by_path[representative.path].size() == 1 && !representative.path.empty()
                    ? representative.path
                    : representative.name + "@" + build_label(representative);
      const bool rebuilt = file->sides == kInBoth && file->builds[0] != file->builds[1];
      for (const Module* module : file->modules) {
        matching.modules[module] = label;
        if (rebuilt) matching.rebuilt.insert(module);
      }
    }
  }
}

}  // namespace

void pair_files(const std::vector<SampledFunction>& sampled, Matching& matching) {
  std::map<std::pair<std::string_view, std::string_view>, MatchedFile> builds;
  std::unordered_map<const Module*, MatchedFile*> known;
  for (const SampledFunction& each : sampled) {
    const Module& module = *each.code->module;
    if (!traits_of(module.kind).in_file) continue;
    MatchedFile*& file = known[&module];
    if (file == nullptr) {
      // A stripped copy is the same build, and so is one that an earlier release stored without hashes.
      auto same = builds.lower_bound({module.name, build_of(module.identity)});
      const auto is_related = [&] {
        return same != builds.end() && same->first.first == module.name &&
               same->first.second.starts_with(build_of(module.identity));
      };
      while (is_related() && !is_same_code(same->first.second, module.identity)) ++same;
      const std::string_view identity = is_related() ? same->first.second : module.identity;
      file = &builds[{module.name, identity}];
      file->modules.push_back(file->representative = &module);  // The new side's come last.
      file->sides |= each.side == 0 ? kInBase : kInNew;
      file->builds.at(each.side).emplace(identity);
    }
    if (each.stable.empty()) continue;
    file->functions[each.stable] += each.samples;
    file->samples += each.samples;
  }
  Files files;
  for (auto& [key, file] : builds) files.push_back(&file);
  for (const auto& [name, namesakes] : files_by_name(files)) {
    if (namesakes.size() > 1) join_namesakes(namesakes);
  }
  join_renamed(files, matching);
  name_files(files, matching);
}

}  // namespace pmc::query
