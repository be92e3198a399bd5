// SPDX-License-Identifier: GPL-2.0-or-later
#include "calls/stack_tree.h"

#include <fmt/core.h>

#include <algorithm>

#include "lines/book.h"
#include "render/text_parts.h"

namespace pmc::calls {
namespace {

/// Stands for the offset of a frame that is only told by its function.
constexpr std::uint64_t kAnywhere = UINT64_MAX;

void place_at(Frame& frame, const lines::Line& line) {
  frame.line = line;
  frame.label = frame.function + (line.known() ? " " + line.brief() : "");
}

}  // namespace

Shape shape_for(const std::vector<std::string>& by, std::uint64_t bucket) {
  const query::Keys keys = query::keys_named(by);
  if (query::has_key(keys, "time")) {
    throw UsageError("stacks cannot be told apart by time", "choose the range with --since and --until");
  }
  Shape shape{.bucket = bucket, .builds = query::has_key(keys, "build")};
  const unsigned traits = query::traits_of(keys);
  if (query::population_for(traits) != query::Population::samples) {
    throw UsageError("branches and loads have no stacks", "use those keys with a plain pmcctl report");
  }
  if (std::ranges::find(by, "module") != by.end() && (traits & query::kCodeTrait) == 0) {
    shape.detail = Detail::module;
  }
  if ((traits & query::kOffsetTrait) != 0) shape.detail = Detail::address;
  if ((traits & query::kLineTrait) != 0) shape.detail = Detail::line;
  for (const query::Key* key : keys) {
    // A thread's name is what a reader knows it by; its number comes only if it is asked for.
    const bool asked = std::ranges::find(by, key->name) != by.end();
    if (asked && (key->traits & (query::kModuleTrait | query::kCodeTrait)) == 0) shape.owners.push_back(key);
  }
  return shape;
}

std::uint32_t Trie::child(std::uint32_t parent, std::uint32_t frame) {
  const auto [found, added] =
      children_.try_emplace(std::uint64_t{parent} << 32U | frame, static_cast<std::uint32_t>(nodes_.size()));
  if (added) nodes_.push_back({parent, frame});
  return found->second;
}

std::vector<std::uint32_t> Trie::path(std::uint32_t node) const {
  std::vector<std::uint32_t> frames;
  for (; node != 0; node = nodes_[node].parent) frames.push_back(nodes_[node].frame);
  std::ranges::reverse(frames);
  return frames;
}

std::size_t StackTree::SiteHash::operator()(const Site& site) const {
  return std::hash<const void*>()(site.first) * 31 + site.second;
}

std::uint32_t StackTree::intern(Frame frame) {
  std::string key = frame.label;
  key.append(1, '\0').append(frame.module).append(1, '\0').append(1, static_cast<char>(frame.kind));
  if (shape_.builds && frame.origin != nullptr) key += frame.origin->identity;
  const auto [found, added] = frame_places_.try_emplace(std::move(key), frames_.size());
  if (added) frames_.push_back(std::move(frame));
  return found->second;
}

Frame StackTree::code_frame(const query::Code& code, Detail detail) const {
  Frame frame{Frame::Kind::code, code.name, "", code.module->name, code.module, code.start};
  if (matching_) {
    frame.module = matching_->module_name(*code.module);
    frame.function = matching_->function_name(code);
  }
  if (detail == Detail::module) frame.function = frame.module;
  frame.label = frame.function;
  return frame;
}

std::vector<Frame> StackTree::frames_at(const query::Code& code, std::uint64_t offset) const {
  std::vector<Frame> frames{code_frame(code, shape_.detail)};
  if (offset == kAnywhere) return frames;
  frames.back().offset = offset;
  if (shape_.detail == Detail::address) {
    frames.back().label = code.named ? fmt::format("{}+0x{:x}", frames.back().function, offset - code.start)
                                     : fmt::format("{}+0x{:x}", frames.back().module, offset);
    return frames;
  }
  const lines::Place& place = code.lines->at(*code.module, offset);
  for (const lines::Inlined& call : place.inlined) {
    place_at(frames.back(), call.called_at);
    frames.push_back({Frame::Kind::inlined, call.function, "", frames.front().module, code.module, offset});
  }
  place_at(frames.back(), place.line);
  return frames;
}

void StackTree::push_code(const query::Code& code, std::uint64_t offset, bool exact) {
  if (!exact || shape_.detail < Detail::address) {
    offset = kAnywhere;
  } else if (shape_.detail == Detail::address) {
    offset -= (offset - code.start) % shape_.bucket;
  }
  const auto [site, added] = sites_.try_emplace({&code, offset});
  if (added) {
    for (Frame& frame : frames_at(code, offset)) site->second.push_back(intern(std::move(frame)));
  }
  if (shape_.detail == Detail::module && !path_.empty() && path_.back() == site->second.front()) return;
  path_.insert(path_.end(), site->second.begin(), site->second.end());
}

std::uint32_t StackTree::descend() {
  std::size_t depth = 0;
  while (depth < std::min(path_.size(), last_.size()) && trie_.nodes()[last_[depth]].frame == path_[depth])
    ++depth;
  last_.resize(depth);
  for (; depth < path_.size(); ++depth)
    last_.push_back(trie_.child(depth == 0 ? 0 : last_.back(), path_[depth]));
  return last_.back();
}

std::uint32_t StackTree::node_of(const query::Hit& hit, const query::SourceRun& run) {
  path_.clear();
  for (const query::Key* key : shape_.owners) {
    const query::Label label = key->label({hit, run});
    const std::string name = render::label_text(label);
    const bool number = std::holds_alternative<std::int64_t>(label);
    path_.push_back(intern({Frame::Kind::owner, name, number ? fmt::format("{} {}", key->name, name) : name,
                            std::string(key->name)}));
  }
  if (hit.truncated) path_.push_back(remark_frame("[truncated]"));
  if (!hit.has_stack && shape_.stackless == Stackless::remark) path_.push_back(remark_frame("[no stack]"));
  if (!hit.has_stack && shape_.stackless == Stackless::module && shape_.detail != Detail::module) {
    const std::string module = code_frame(*hit.code, Detail::module).module;
    path_.push_back(intern({Frame::Kind::owner, module, module, "module"}));
  }
  const bool exact = hit.thread != nullptr;
  for (auto caller = hit.callers.rbegin(); caller != hit.callers.rend(); ++caller) {
    if (caller->code == nullptr) {
      path_.push_back(remark_frame("[rare callers]"));
    } else {
      push_code(*caller->code, caller->offset, exact);
    }
  }
  push_code(*hit.code, hit.offset, exact);
  return descend();
}

}  // namespace pmc::calls
