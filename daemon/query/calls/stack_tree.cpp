// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/stack_tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "query/code_cache.h"
#include "query/namesakes.h"
#include "query/waits.h"

namespace pmc::query {
namespace {

/// Stands for the offset of a frame that is only told by its function.
constexpr std::uint64_t kAnywhere = UINT64_MAX;

/// Equal for frames that are shown alike and, with `builds`, are of one build.
std::string frame_key(const TreeFrame& frame, bool builds) {
  return frame.label() + '\0' + frame.module + '\0' + static_cast<char>(frame.kind) +
         (builds && frame.origin != nullptr ? frame.origin->identity : "");
}

void set_line(TreeFrame& frame, const lines::Line& line) {
  frame.line = line;
  frame.after = line.known() ? " " + line.brief() : "";
}

}  // namespace

StackShape shape_for(const std::vector<std::string>& by, std::uint64_t bucket) {
  const Keys keys = keys_named(by);
  StackShape shape{.bucket = bucket, .builds = has_key(keys, "build"), .reads_files = true};
  const unsigned fields = fields_of(keys);
  if (std::ranges::find(by, "module") != by.end() && (fields & kCodeField) == 0) {
    shape.detail = FrameDetail::module;
  }
  if ((fields & kOffsetField) != 0) shape.detail = FrameDetail::address;
  if ((fields & kLineField) != 0) shape.detail = FrameDetail::line;
  for (const Key* key : keys) {
    // A thread's name is what a reader knows it by; its number comes only if it is asked for.
    const bool asked = std::ranges::find(by, key->name) != by.end();
    if (asked && (key->fields & (kModuleField | kCodeField)) == 0) shape.owners.push_back(key);
  }
  return shape;
}

unsigned StackTree::fields() const {
  return fields_of(shape_.owners) | kModuleField | kCodeField |
         (shape_.detail >= FrameDetail::address ? kOffsetField : 0);
}

std::uint32_t StackTree::intern(TreeFrame frame) {
  // A comparison's names are unique already, and hold across builds.
  std::string key = frame_key(frame, shape_.builds || !matching_);
  if (!matching_ && frame.has_fixed_start()) {
    key.append(1, '\0').append(std::to_string(frame.code->start));
  }
  const auto [found, added] = frame_numbers_.try_emplace(std::move(key), frames_.size());
  if (added) frames_.push_back(std::move(frame));
  return found->second;
}

TreeFrame StackTree::code_frame(const Code& code, FrameDetail detail) const {
  TreeFrame frame{TreeFrame::Kind::code, code.name, code.module->name, code.module, &code, code.start};
  if (matching_) {
    frame.module = matching_->module_name(*code.module);
    frame.function = matching_->function_name(code);
  }
  if (detail == FrameDetail::module) {
    frame.function = frame.module;
    frame.code = nullptr;
  }
  return frame;
}

std::vector<TreeFrame> StackTree::frames_at(const Code& code, std::uint64_t offset) const {
  std::vector<TreeFrame> frames{code_frame(code, shape_.detail)};
  if (offset == kAnywhere) return frames;
  frames.back().offset = offset;
  if (shape_.detail == FrameDetail::address) {
    if (code.named) {
      frames.back().after = fmt::format("+0x{:x}", offset - code.start);
    } else {
      frames.back().function = fmt::format("{}+0x{:x}", frames.back().module, offset);
    }
    return frames;
  }
  const lines::SourceLocation& source = code.lines->at(*code.module, offset);
  for (const lines::Inlined& call : source.inlined) {
    set_line(frames.back(), call.called_at);
    frames.push_back(
        {TreeFrame::Kind::inlined, call.function, frames.front().module, code.module, &code, offset});
  }
  set_line(frames.back(), source.line);
  return frames;
}

void StackTree::push_code(const Code& code, std::uint64_t offset, bool exact) {
  if (!exact || code.folded || shape_.detail < FrameDetail::address ||
      code.module->kind == ModuleKind::unsampled) {
    offset = kAnywhere;
  } else if (shape_.detail == FrameDetail::address) {
    offset -= (offset - code.start) % shape_.bucket;
  }
  const auto [site, added] = sites_.try_emplace({&code, offset});
  if (added) {
    for (TreeFrame& frame : frames_at(code, offset)) {
      const bool focused = !focus_.empty() && (frame.kind == TreeFrame::Kind::inlined
                                                   ? matches_function(focus_, frame.function)
                                                   : is_named_by(focus_, code, shape_.reads_files));
      site->second.push_back({intern(std::move(frame)), focused});
    }
  }
  path_.insert(path_.end(), site->second.begin(), site->second.end());
}

const std::vector<Call>& StackTree::calls_of(const Hit& hit, const SelectedRun& run) {
  path_.clear();
  const auto push_owner = [&](const Key* key) {
    const Label label = label_of(*key, {hit, run});
    TreeFrame frame{TreeFrame::Kind::owner, label_text(label), std::string(key->name)};
    if (std::holds_alternative<std::int64_t>(label)) frame.before = frame.module + " ";
    path_.push_back({intern(std::move(frame))});
  };
  if (hit.of_waits && shape_.waits_on_top && !has_key(shape_.owners, kWaitKey)) {
    static const Key& wait = filter_key_named(kWaitKey);
    push_owner(&wait);
  }
  std::ranges::for_each(shape_.owners, push_owner);
  if (hit.truncated) path_.push_back({remark_frame("[truncated]")});
  const bool stackless = !hit.has_stack && hit.module->kind != ModuleKind::unsampled;
  if (stackless && stackless_ == Stackless::remark) path_.push_back({remark_frame("[no stack]")});
  if (stackless && stackless_ == Stackless::module && shape_.detail != FrameDetail::module) {
    path_.push_back({intern(
        {TreeFrame::Kind::owner, code_frame(*hit.code, FrameDetail::module).module, "module", hit.module})});
  }
  const bool exact = hit.thread != nullptr;
  for (auto caller = hit.callers.rbegin(); caller != hit.callers.rend(); ++caller) {
    if (caller->code == nullptr) {
      path_.push_back({remark_frame("[rare callers]")});
    } else {
      push_code(*caller->code, caller->offset, exact);
    }
  }
  push_code(*hit.code, hit.offset, exact);
  return path_;
}

std::uint32_t StackTree::node_of(const Hit& hit, const SelectedRun& run) {
  calls_of(hit, run);
  if (shape_.detail == FrameDetail::module)
    path_.erase(std::ranges::unique(path_, {}, &Call::frame).begin(), path_.end());
  std::size_t depth = 0;
  while (depth < std::min(path_.size(), last_.size()) &&
         trie_.nodes()[last_[depth]].frame == path_[depth].frame)
    ++depth;
  last_.resize(depth);
  for (; depth < path_.size(); ++depth)
    last_.push_back(trie_.child(depth == 0 ? 0 : last_.back(), path_[depth].frame));
  return last_.back();
}

std::vector<std::uint32_t> StackTree::settle() {
  last_.clear();
  if (matching_) return {};  // Frames were matched as they came.
  tell_files_apart(frames_);
  tell_functions_apart(frames_, shape_.reads_files);
  frame_numbers_.clear();
  std::vector<std::uint32_t> same;
  same.reserve(frames_.size());
  for (const TreeFrame& frame : frames_) {
    same.push_back(frame_numbers_.try_emplace(frame_key(frame, shape_.builds), same.size()).first->second);
  }
  return trie_.merge(same);
}

std::vector<std::string> StackTree::function_names() const {
  std::set<std::string_view> names;
  for (const auto& [site, calls] : sites_) names.insert(without_parameters(site.first->name));
  for (const TreeFrame& frame : frames_) {
    if (frame.kind == TreeFrame::Kind::inlined) names.insert(without_parameters(frame.function));
  }
  return {names.begin(), names.end()};
}

}  // namespace pmc::query
