// SPDX-License-Identifier: GPL-2.0-or-later
// Which builds are one program or library. Each starts as a file of its own, and files are joined by
// ever weaker evidence. Every step looks its partners up, so thousands of files cost no more each.
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "query/compare/matching.h"

namespace pmc::query {
namespace {

constexpr unsigned kInBase = 1;
constexpr unsigned kInNew = 2;
constexpr unsigned kInBoth = kInBase | kInNew;

/// A trait that more files have, such as a function `main`, says nothing of which is which.
constexpr std::size_t kMostCandidates = 8;
constexpr std::size_t kMostComparedFolders = 8;

/// One or more builds that get one row.
struct SeenFile {
  std::vector<const Module*> modules;  ///< Empty once it is joined to another.
  unsigned sides = 0;
  std::array<std::set<std::string_view>, 2> builds;     ///< By side.
  std::map<std::string_view, std::uint64_t> functions;  ///< Samples by lasting name.
  std::uint64_t samples = 0;                            ///< In those.
  const Module* face = nullptr;  ///< What it is called after: on the new side, if it can.
};
using Files = std::vector<SeenFile*>;

void join(SeenFile& file, SeenFile& other) {
  if ((file.sides & kInNew) == 0) file.face = other.face;
  file.modules.insert(file.modules.end(), other.modules.begin(), other.modules.end());
  file.sides |= other.sides;
  for (std::size_t side = 0; side < 2; ++side) file.builds.at(side).merge(other.builds.at(side));
  for (const auto& [name, samples] : other.functions) file.functions[name] += samples;
  file.samples += other.samples;
  other = {};
}

void join_all(const Files& files) {
  for (SeenFile* file : files) {
    if (file != files.front()) join(*files.front(), *file);
  }
}

Files with_sides(Files files, std::initializer_list<unsigned> sides) {
  std::erase_if(files, [&](const SeenFile* file) { return std::ranges::count(sides, file->sides) == 0; });
  return files;
}

bool cover_both_sides(const Files& files) {
  unsigned sides = 0;
  for (const SeenFile* file : files) sides |= file->sides;
  return sides == kInBoth;
}

template <typename KeyOf>
std::map<std::string_view, Files> files_by(const Files& files, const KeyOf& key_of) {
  std::map<std::string_view, Files> groups;
  for (SeenFile* file : files) {
    if (file->sides != 0) groups[key_of(*file)].push_back(file);
  }
  return groups;
}

/// "bin/app" for "/opt/bin/app" and one folder.
std::string_view end_of_path(std::string_view path, std::size_t folders) {
  std::size_t start = path.size();
  for (std::size_t part = 0; part <= folders && start != std::string_view::npos && start > 0; ++part)
    start = path.rfind('/', start - 1);
  return start == std::string_view::npos ? path : path.substr(start);
}

std::string_view hottest_function(const SeenFile& file) {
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
       files_by(files, [](const SeenFile& file) -> std::string_view { return file.face->path; }))
    join_successors(alike);
  // Two checkouts or releases of one tree.
  for (std::size_t folders = kMostComparedFolders; folders > 0; --folders) {
    const auto end_of = [&](const SeenFile& file) { return end_of_path(file.face->path, folders); };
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
std::string stem_of(const SeenFile& file) {
  std::string name = file.face->name;
  std::erase_if(name, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
  return name;
}

/// The part of a file's named samples that lie in functions which the other has too.
double shared_part(const SeenFile& file, const SeenFile& other) {
  std::uint64_t shared = 0;
  for (const auto& [name, samples] : file.functions) shared += other.functions.contains(name) ? samples : 0;
  return file.samples == 0 ? 0 : static_cast<double>(shared) / static_cast<double>(file.samples);
}

/// 0 if nothing says that they are the same program, and the higher the surer.
double kinship(const SeenFile& gone, const SeenFile& come) {
  if (std::ranges::any_of(gone.builds[0], [&](std::string_view id) { return come.builds[1].contains(id); }))
    return 4;
  const double shared = (shared_part(gone, come) + shared_part(come, gone)) / 2;
  return (shared > 0.5 ? 1 + shared : 0) + (stem_of(gone) == stem_of(come) ? 1 : 0);
}

/// What a file shares with any that it has kinship with.
std::vector<std::string> hallmarks_of(const SeenFile& file) {
  std::vector<std::string> marks{"stem " + stem_of(file)};
  for (const auto& side : file.builds) {
    for (const std::string_view id : side) marks.push_back("build " + std::string(id));
  }
  for (const auto& [name, samples] : file.functions) marks.push_back("function " + std::string(name));
  return marks;
}

using Candidates = std::map<double, std::vector<std::pair<SeenFile*, SeenFile*>>, std::greater<>>;

Candidates renaming_candidates(const Files& files) {
  std::unordered_map<std::string, std::array<Files, 2>> bearers;
  for (SeenFile* file : with_sides(files, {kInBase, kInNew})) {
    for (std::string& mark : hallmarks_of(*file))
      bearers[std::move(mark)].at(file->sides == kInBase ? 0 : 1).push_back(file);
  }
  std::set<std::pair<SeenFile*, SeenFile*>> pairs;
  for (const auto& [mark, sides] : bearers) {
    if (std::max(sides[0].size(), sides[1].size()) > kMostCandidates) continue;
    for (SeenFile* gone : sides[0]) {
      for (SeenFile* come : sides[1]) pairs.emplace(gone, come);
    }
  }
  Candidates candidates;
  for (const auto& pair : pairs) {
    if (const double kin = kinship(*pair.first, *pair.second); kin > 0) candidates[kin].push_back(pair);
  }
  return candidates;
}

void join_renamed(const Files& files, Matching& matching) {
  std::set<const SeenFile*> settled;
  for (auto& [kin, pairs] : renaming_candidates(files)) {
    std::erase_if(pairs, [&](const auto& pair) {
      return settled.contains(pair.first) || settled.contains(pair.second);
    });
    std::map<const SeenFile*, int> suitors;
    for (const auto& [gone, come] : pairs) {
      ++suitors[gone];
      ++suitors[come];
      settled.insert({gone, come});
    }
    // A file that fits two others equally well is paired with neither.
    for (const auto& [gone, come] : pairs) {
      if (suitors[gone] > 1 || suitors[come] > 1) continue;
      matching.renamed.emplace_back(gone->face->name, come->face->name);
      join(*come, *gone);
    }
  }
  std::ranges::sort(matching.renamed);
}

std::map<std::string_view, Files> files_by_name(const Files& files) {
  return files_by(files, [](const SeenFile& file) -> std::string_view { return file.face->name; });
}

/// Where a name is shared, the path stands for it, or else the build; --module takes both.
void name_files(const Files& files, Matching& matching) {
  for (const auto& [name, namesakes] : files_by_name(files)) {
    auto by_path =
        files_by(namesakes, [](const SeenFile& file) -> std::string_view { return file.face->path; });
    for (const SeenFile* file : namesakes) {
      const Module& face = *file->face;
      std::string label = face.name;
      if (namesakes.size() > 1)
        label = by_path[face.path].size() == 1 && !face.path.empty() ? face.path
                                                                     : face.name + "@" + build_label(face);
      const bool rebuilt = file->sides == kInBoth && file->builds[0] != file->builds[1];
      for (const Module* module : file->modules) {
        matching.modules[module] = label;
        if (rebuilt) matching.rebuilt.insert(module);
      }
    }
  }
}

}  // namespace

void pair_files(const std::vector<Sighting>& sightings, Matching& matching) {
  std::map<std::pair<std::string_view, std::string_view>, SeenFile> builds;
  std::unordered_map<const Module*, SeenFile*> known;
  for (const Sighting& sighting : sightings) {
    const Module& module = *sighting.code->module;
    if (!traits_of(module.kind).in_file) continue;
    SeenFile*& file = known[&module];
    if (file == nullptr) {
      file = &builds[{module.name, module.identity}];
      file->modules.push_back(file->face = &module);  // The new side's come last.
      file->sides |= sighting.side == 0 ? kInBase : kInNew;
      file->builds.at(sighting.side).insert(module.identity);
    }
    if (sighting.lasting.empty()) continue;
    file->functions[sighting.lasting] += sighting.samples;
    file->samples += sighting.samples;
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
