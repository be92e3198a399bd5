// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/matching.h"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace pmc::query {
namespace {

constexpr auto kCloneSuffixes = std::to_array<std::string_view>(
    {" [clone .", ".isra.", ".constprop.", ".part.", ".cold.", ".lto_priv.", ".llvm.", ".__uniq."});
constexpr std::size_t kRustHashDigits = 16;

struct FileSeen {
  std::set<std::string> builds;
  std::map<std::string_view, std::uint64_t> functions;  ///< Samples by name.
  std::uint64_t samples = 0;                            ///< In named functions.
};
using FilesSeen = std::map<std::string, FileSeen>;

class FileCensus : public Visitor {
 public:
  void hit(const Hit& hit) override {
    if (hit.module->kind != ModuleKind::file) return;
    FileSeen*& file = known_[hit.module];
    if (file == nullptr) {
      file = &files_[hit.module->name];
      file->builds.insert(hit.module->identity);
    }
    if (hit.code != nullptr && hit.named && !hit.code->folded) samples_[hit.code] += hit.amount.samples;
  }

  FilesSeen take() {
    for (const auto& [code, samples] : samples_) {
      FileSeen& file = *known_[code->module];
      file.functions[lasting_name(code->name)] += samples;
      file.samples += samples;
    }
    return std::move(files_);
  }

 private:
  FilesSeen files_;
  std::unordered_map<const Module*, FileSeen*> known_;
  std::unordered_map<const Code*, std::uint64_t> samples_;
};

FilesSeen files_in(History& history, Grain grain) {
  FileCensus census;
  history.scan({grain}, census);
  return census.take();
}

std::vector<std::string> only_in(const FilesSeen& files, const FilesSeen& others) {
  std::vector<std::string> names;
  for (const auto& [name, file] : files) {
    if (!others.contains(name)) names.push_back(name);
  }
  return names;
}

/// "libssl.so.1.1" and "libssl.so.3" have one stem, as do "app-v1.9" and "app-v1.10".
std::string stem_of(std::string name) {
  std::erase_if(name, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
  return name;
}

/// The part of a file's named samples that lie in functions which the other has too.
double shared_part(const FileSeen& file, const FileSeen& other) {
  std::uint64_t shared = 0;
  for (const auto& [name, samples] : file.functions) shared += other.functions.contains(name) ? samples : 0;
  return file.samples == 0 ? 0 : static_cast<double>(shared) / static_cast<double>(file.samples);
}

/// 0 if nothing says that they are the same program, and the higher the surer.
double kinship(const FilesSeen::value_type& before, const FilesSeen::value_type& after) {
  const auto& builds = after.second.builds;
  if (std::ranges::any_of(before.second.builds, [&](const std::string& id) { return builds.contains(id); })) {
    return 4;
  }
  const double shared =
      (shared_part(before.second, after.second) + shared_part(after.second, before.second)) / 2;
  return (shared > 0.5 ? 1 + shared : 0) + (stem_of(before.first) == stem_of(after.first) ? 1 : 0);
}

std::map<std::string, std::string> pair_up(const FilesSeen& before, const FilesSeen& after) {
  std::vector<std::tuple<double, std::string, std::string>> pairs;
  const std::vector<std::string> arrived = only_in(after, before);
  for (const std::string& gone : only_in(before, after)) {
    for (const std::string& come : arrived) {
      if (const double kin = kinship(*before.find(gone), *after.find(come)); kin > 0) {
        pairs.emplace_back(-kin, gone, come);
      }
    }
  }
  std::ranges::sort(pairs);
  std::map<std::string, std::string> renamed;
  std::set<std::string> taken;
  for (const auto& [rank, gone, come] : pairs) {
    if (!renamed.contains(gone) && taken.insert(come).second) renamed[gone] = come;
  }
  return renamed;
}

}  // namespace

std::string_view lasting_name(std::string_view name) {
  for (const std::string_view suffix : kCloneSuffixes) name = name.substr(0, name.find(suffix, 1));
  if (name.ends_with(".cold")) name = name.substr(0, name.rfind('.'));
  const std::size_t hash = name.rfind("::h");
  if (hash != std::string_view::npos && name.size() == hash + 3 + kRustHashDigits &&
      name.find_first_not_of("0123456789abcdef", hash + 3) == std::string_view::npos) {
    name = name.substr(0, hash);
  }
  return name;
}

const std::string& Matching::module_name(const Module& module) const {
  const auto found = renamed.find(module.name);
  return found == renamed.end() ? module.name : found->second;
}

std::string Matching::function_name(const Code& code) const {
  if (code.named) return std::string(lasting_name(code.name));
  const std::string& module = module_name(*code.module);
  if (rebuilt.contains(module)) return "[unnamed code]";  // Its offsets mean something else in each build.
  return code.name.starts_with(code.module->name) ? module + code.name.substr(code.module->name.size())
                                                  : code.name;
}

Matching match_modules(History& base, History& now) {
  Matching matching;
  const FilesSeen before = files_in(base, Grain::module);
  const FilesSeen after = files_in(now, Grain::module);
  if (!only_in(before, after).empty() && !only_in(after, before).empty()) {
    matching.renamed = pair_up(files_in(base, Grain::function), files_in(now, Grain::function));
  }
  for (const auto& [name, file] : before) {
    const auto renamed = matching.renamed.find(name);
    const auto present = after.find(renamed == matching.renamed.end() ? name : renamed->second);
    if (present != after.end() && present->second.builds != file.builds)
      matching.rebuilt.insert(present->first);
  }
  return matching;
}

}  // namespace pmc::query
