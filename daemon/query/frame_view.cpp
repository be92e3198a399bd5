// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/frame_view.h"

#include <algorithm>

#include "store/codec/assembly.h"

namespace pmc::query {
namespace {

class Viewer {
 public:
  Viewer(store::Detail& detail, FrameView view, bool is_rolled_up, Catalog& catalog)
      : detail_(detail), view_(view), is_rolled_up_(is_rolled_up), catalog_(catalog) {}

  std::uint64_t run() {
    const store::Stacks& stacks = detail_.stacks;
    for (const store::Site& site : stacks.sites) roles_.push_back(role_of(site));
    const auto is_interpreted = [&](const store::Group& group) {
      return role_of({group.key.code}) == Role::interpreted;
    };
    if (std::ranges::count(roles_, Role::interpreted) == 0 &&
        std::ranges::none_of(detail_.groups, is_interpreted))
      return 0;
    std::vector<store::Entry> entries;
    for (store::Row& row : detail_.rows) {
      store::EntryKey key{detail_.groups[row.group].key, row.offset, row.thread_cpu, row.stack};
      if (row.stack != kNoStack) rewrite(key, row.samples);
      row.stack = key.stack;
      if (view_ != FrameView::mixed) entries.push_back({key, row.amount()});
    }
    detail_.stacks = tree_.stacks();
    if (entries.empty()) return not_kept_;
    store::coalesce_entries(entries);
    detail_.groups.clear();
    detail_.rows.clear();
    store::assemble(entries, detail_);
    return not_kept_;
  }

 private:
  using Role = Catalog::Role;
  struct Step {
    store::Site site;
    Role role;
  };

  Role role_of(const store::Site& site) {
    return site.function != 0 ? catalog_.role(site.function) : Role::native;
  }

  /// Fills path_ with all of a row's frames, outermost first, and returns the place of the one that is
  /// charged.
  std::size_t unfold(const store::EntryKey& key, std::uint32_t& root) {
    const Step own{{key.group.code, key.offset}, role_of({key.group.code})};
    path_.clear();
    std::optional<std::size_t> below;
    for (root = key.stack; root >= store::kStackRoots; root = detail_.stacks.nodes[root].parent) {
      const std::uint32_t site = detail_.stacks.nodes[root].frame;
      const bool is_own = detail_.stacks.sites[site] == store::kChargedSite && !below;
      if (is_own) below = path_.size();
      path_.push_back(is_own ? own : Step{detail_.stacks.sites[site], roles_[site]});
    }
    std::ranges::reverse(path_);
    if (!below) path_.push_back(own);
    return path_.size() - 1 - below.value_or(0);
  }

  void rewrite(store::EntryKey& key, std::uint64_t samples) {
    std::uint32_t node = 0;
    const std::size_t charged = unfold(key, node);
    const auto is_interpreted = [](const Step& step) { return step.role == Role::interpreted; };
    if (std::ranges::any_of(path_, is_interpreted)) {
      FrameView view = view_;
      const auto is_folded = [](const Step& step) { return step.site.function == 0; };
      // The instruction that was sampled is the last frame, or else the first native one before that.
      const auto sampled = std::find_if_not(path_.rbegin(), path_.rend(), is_interpreted);
      if (view >= FrameView::native && is_interpreted(path_[charged]) &&
          (is_rolled_up_ || sampled == path_.rend() || is_folded(*sampled))) {
        not_kept_ += samples;
        view = FrameView::mixed;
      }
      if (view <= FrameView::language) path_.resize(charged + 1);
      // What an extension calls of the interpreter is its own work, and stays.
      auto end = path_.end();
      while (view == FrameView::mixed && end != path_.begin() && std::prev(end)->role == Role::plumbing)
        --end;
      const auto is_hidden = [&](const Step& step) {
        if (view == FrameView::language) return !is_interpreted(step) && !is_folded(step);
        return view != FrameView::all &&
               step.role == (view == FrameView::native ? Role::interpreted : Role::plumbing);
      };
      const Step own = path_.back();
      path_.erase(std::remove_if(path_.begin(), end, is_hidden), end);
      // Its innermost interpreted caller may have been folded away.
      if (path_.empty() || is_folded(path_.back())) path_.push_back(own);
    }
    key.group.code = path_.back().site.function;
    key.offset = path_.back().site.offset;
    path_.pop_back();
    // Rows that follow one another share most of their calls.
    std::size_t depth = 0;
    if (std::exchange(last_root_, node) != node) last_path_.clear();
    for (; depth < std::min(path_.size(), last_path_.size()) && last_path_[depth].first == path_[depth].site;
         ++depth)
      node = last_path_[depth].second;
    last_path_.resize(depth);
    for (; depth < path_.size(); ++depth) {
      node = tree_.trie.child(node, tree_.site(path_[depth].site));
      last_path_.emplace_back(path_[depth].site, node);
    }
    key.stack = node;
  }

  store::Detail& detail_;
  const FrameView view_;
  const bool is_rolled_up_;
  Catalog& catalog_;
  std::vector<Role> roles_;  ///< By site.
  store::StacksBuilder tree_;
  std::vector<Step> path_;
  std::uint32_t last_root_ = 0;
  std::vector<std::pair<store::Site, std::uint32_t>> last_path_;  ///< With the nodes in the new tree.
  std::uint64_t not_kept_ = 0;
};

}  // namespace

bool may_change_self(const store::Summary& summary, FrameView view, Catalog& catalog) {
  // A sample in an extension has an interpreted caller, and the summary does not tell of that.
  if (view == FrameView::mixed || view == FrameView::language) return view == FrameView::language;
  return std::ranges::any_of(summary.groups, [&](const store::Group& group) {
    return catalog.module(store::module_of_code(group.key.code)).name.kind == ModuleKind::interpreted;
  });
}

std::uint64_t apply_view(store::Detail& detail, FrameView view, bool is_rolled_up, Catalog& catalog) {
  return detail.stacks.nodes.empty() ? 0 : Viewer(detail, view, is_rolled_up, catalog).run();
}

std::vector<store::Group> groups_by_module(const store::Detail& detail, Catalog& catalog) {
  std::vector<store::Group> groups = detail.groups;
  for (store::Group& group : groups) group.key.code = catalog.module_code(group.key.code);
  std::ranges::sort(groups, {}, &store::Group::key);
  store::add_equal_neighbours(groups);
  return groups;
}

}  // namespace pmc::query
