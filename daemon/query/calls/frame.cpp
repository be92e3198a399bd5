// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/namesakes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "code/lines/line_cache.h"
#include "query/selection.h"

namespace pmc::query {
namespace {

using NamePair = std::pair<std::string_view, std::string_view>;

std::string start_tag(const Code& code) {
  return fmt::format("0x{:x}", code.start);
}

/// Empty if the file is unknown.
std::string file_tag(const Code& code) {
  const lines::SourceLocation& place = code.lines->at(*code.module, code.start);
  return (place.inlined.empty() ? place.line : place.inlined.front().called_at).short_file;
}

void tag_namesakes(const std::vector<TreeFrame*>& frames, bool read_files) {
  std::map<NamePair, std::set<std::uint64_t>> starts;  // By build and file.
  for (const TreeFrame* frame : frames) starts[{frame->origin->identity, ""}].insert(frame->code->start);
  if (std::ranges::all_of(starts, [](const auto& build) { return build.second.size() == 1; })) return;

  std::vector<std::string> files;
  files.reserve(frames.size());
  starts.clear();
  for (const TreeFrame* frame : frames) {
    files.push_back(read_files ? file_tag(*frame->code) : "");
    starts[{frame->origin->identity, files.back()}].insert(frame->code->start);
  }
  for (std::size_t index = 0; index < frames.size(); ++index) {
    TreeFrame& frame = *frames[index];
    const std::string& file = files[index];
    const bool by_file = !file.empty() && starts[{frame.origin->identity, file}].size() == 1;
    if (by_file && frame.line.known() && frame.line.short_file == file) continue;  // Its label says so.
    frame.tag = fmt::format(" [{}]", by_file ? file : start_tag(*frame.code));
  }
}

/// Of the modules that have a name, the only one of the highest rank keeps it plain.
int claim_to_name(const Module& module, bool begins_stacks) {
  if (module.kind != ModuleKind::file || module.name.starts_with("ld-")) return 0;
  return begins_stacks && module.name.find(".so") == std::string::npos ? 2 : 1;
}

}  // namespace

bool is_known_by_start(const Code& code) {
  const ModuleKind kind = code.module->kind;
  return code.named && !code.folded && !code.name.ends_with("@plt") &&
         (kind == ModuleKind::file || kind == ModuleKind::kernel || kind == ModuleKind::kernel_module);
}

bool is_named_by(const std::string& pattern, const Code& code) {
  if (matches_function({pattern}, code.name)) return true;
  const std::size_t open = pattern.rfind(" [");
  if (open == std::string::npos || !pattern.ends_with(']') ||
      !matches_function({pattern.substr(0, open)}, code.name)) {
    return false;
  }
  const std::string tag = pattern.substr(open + 2, pattern.size() - open - 3);
  return tag == start_tag(code) || (!tag.empty() && tag == file_tag(code));
}

void tell_files_apart(std::vector<TreeFrame>& frames) {
  // Copies of one build are one file, and so are the builds that followed one another at one path.
  std::map<NamePair, std::string_view> path_of_build;
  const auto is_file = [](const TreeFrame& frame) {
    return frame.origin != nullptr && frame.origin->kind == ModuleKind::file && !frame.origin->path.empty();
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

void tell_functions_apart(std::vector<TreeFrame>& frames, bool read_files) {
  std::map<NamePair, std::vector<TreeFrame*>> by_name;
  for (TreeFrame& frame : frames) {
    if (frame.kind == TreeFrame::Kind::code && frame.code != nullptr && is_known_by_start(*frame.code)) {
      by_name[{frame.module, frame.function}].push_back(&frame);
    }
  }
  for (const auto& [name, namesakes] : by_name) {
    if (namesakes.size() > 1) tag_namesakes(namesakes, read_files);
  }
}

std::vector<std::uint32_t> first_alike(const std::vector<TreeFrame>& frames, bool builds) {
  std::map<std::tuple<std::string, std::string_view, TreeFrame::Kind, std::string_view>, std::uint32_t>
      firsts;
  std::vector<std::uint32_t> same;
  same.reserve(frames.size());
  for (const TreeFrame& frame : frames) {
    const std::string_view build =
        builds && frame.origin != nullptr ? std::string_view(frame.origin->identity) : "";
    same.push_back(
        firsts.try_emplace({frame.label(), frame.module, frame.kind, build}, same.size()).first->second);
  }
  return same;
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
        claim_to_name(*frame.origin, outermost.contains(frame.module));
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
    frame.tag += frame.module.starts_with('[') ? " " + frame.module : " [" + frame.module + "]";
  }
}

}  // namespace pmc::query
