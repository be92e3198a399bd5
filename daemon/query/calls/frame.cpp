// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/frame.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "query/namesakes.h"

namespace pmc::query {
namespace {

using NamePair = std::pair<std::string_view, std::string_view>;

/// Of the modules that have a function of one name, the only one of the highest rank needs no tag.
int rank_for_plain_name(const Module& module, bool begins_stacks) {
  if (!traits_of(module.kind).in_file || module.name.starts_with("ld-")) return 0;
  return begins_stacks && module.name.find(".so") == std::string::npos ? 2 : 1;
}

}  // namespace

bool TreeFrame::has_fixed_start() const {
  // A file may have several stubs for one function, and the kernel loads one BPF program many times.
  return kind == Kind::code && code != nullptr && is_known_by_start(*code) && !code->name.ends_with("@plt") &&
         origin->kind != ModuleKind::kernel_generated;
}

void tell_files_apart(std::vector<TreeFrame>& frames) {
  // Copies of one build are one file, and so are the builds that followed one another at one path.
  std::map<NamePair, std::string_view> path_of_build;
  const auto is_file = [](const TreeFrame& frame) {
    return frame.origin != nullptr && traits_of(frame.origin->kind).in_file && !frame.origin->path.empty();
  };
  for (const TreeFrame& frame : frames) {
    if (!is_file(frame)) continue;
    const Module& module = *frame.origin;
    std::string_view& path =
        path_of_build.try_emplace({module.name, module.identity}, module.path).first->second;
    path = std::min<std::string_view>(path, module.path);
  }
  std::map<std::string_view, std::set<std::string_view>> paths_of_name;
  for (const auto& [build, path] : path_of_build) paths_of_name[build.first].insert(path);
  for (TreeFrame& frame : frames) {
    if (!is_file(frame) || paths_of_name[frame.origin->name].size() == 1) continue;
    const std::string_view path = path_of_build[{frame.origin->name, frame.origin->identity}];
    if (frame.kind != TreeFrame::Kind::owner) frame.module = path;
    if (frame.code == nullptr) frame.function = path;
  }
}

void tell_functions_apart(std::vector<TreeFrame>& frames, bool reads_files) {
  std::vector<ScopedCode> functions;
  functions.reserve(frames.size());
  for (const TreeFrame& frame : frames)
    functions.push_back({frame.has_fixed_start() ? frame.code : nullptr, frame.module});
  for (const auto& [index, tag] : namesake_tags(functions, reads_files)) {
    TreeFrame& frame = frames[index];
    // A label that ends with a line of that file needs no tag.
    if (!frame.line.known() || frame.line.short_file != tag) frame.tag = name_with_tag("", tag);
  }
}

void tag_with_modules(std::vector<TreeFrame>& frames, const Trie& trie) {
  std::vector<std::uint32_t> owners(trie.nodes().size());  // By node: the lowest owner's node above it.
  std::set<std::string_view> outermost;
  for (std::uint32_t node = 1; node < owners.size(); ++node) {
    const auto [parent, index] = trie.nodes()[node];
    const bool top = parent == 0 || frames[trie.nodes()[parent].frame].code == nullptr;
    if (top && frames[index].code != nullptr) outermost.insert(frames[index].module);
  }
  std::vector<std::uint32_t> last_owner(frames.size(), UINT32_MAX);
  std::map<std::pair<std::uint32_t, std::string>, std::map<std::string_view, int>> claims;
  for (std::uint32_t node = 1; node < owners.size(); ++node) {
    const auto [parent, index] = trie.nodes()[node];
    const TreeFrame& frame = frames[index];
    owners[node] = frame.kind == TreeFrame::Kind::owner ? node : owners[parent];
    if (frame.code == nullptr || std::exchange(last_owner[index], owners[node]) == owners[node]) continue;
    claims[{owners[node], frame.name()}][frame.module] =
        rank_for_plain_name(*frame.origin, outermost.contains(frame.module));
  }
  std::set<std::pair<std::string, std::string_view>> tagged;
  for (const auto& [name, modules] : claims) {
    for (const auto& claim : modules) {
      const auto outranks = [&](const auto& other) {
        return &other != &claim && other.second >= claim.second;
      };
      if (std::ranges::any_of(modules, outranks)) tagged.emplace(name.second, claim.first);
    }
  }
  if (tagged.empty()) return;
  for (TreeFrame& frame : frames) {
    if (frame.code == nullptr || !tagged.contains({frame.name(), frame.module})) continue;
    frame.tag += frame.module.starts_with('[') ? " " + frame.module : name_with_tag("", frame.module);
  }
}

}  // namespace pmc::query
