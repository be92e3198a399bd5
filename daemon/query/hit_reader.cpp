// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/hit_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "query/frame_view.h"
#include "query/idle_split.h"
#include "query/large_functions.h"
#include "query/waits.h"
#include "query/wall.h"

namespace pmc::query {
namespace {

// What Bounds::bytes is divided by.
constexpr std::size_t kCatalogPartOfBounds = 4;
constexpr std::size_t kSmallPartOfBounds = 32;
constexpr std::size_t kMostBoundedGaps = 500;
/// So many take as long to read as a hit takes to name.
constexpr std::size_t kGroupsForOneHit = 10;

struct IdleVisitor : Visitor {
  void hit(const Hit& /*hit*/) override {}
};

void set_offset(std::uint64_t offset, Hit& hit) {
  hit.has_offset = offset != store::kNoOffset;
  hit.offset = hit.code->stored_start + (hit.code->folded || !hit.has_offset ? 0 : offset);
}

/// Fills in the thread, CPU and offset, given the hit's code.
void locate(const store::Detail& detail, std::uint32_t thread_cpu, std::uint64_t offset, Hit& hit) {
  if (detail.is_rolled_up()) return;
  hit.thread = &detail.threads[detail.thread_cpus[thread_cpu].thread];
  hit.cpu = detail.thread_cpus[thread_cpu].cpu;
  set_offset(offset, hit);
}

/// Where a group's samples have gone elsewhere, nobody knows from which of its instructions.
void drop_instructions_of_shrunk_groups(const std::vector<store::Group>& before, store::Detail& detail) {
  std::map<store::GroupKey, std::uint64_t> now;
  for (const store::Group& group : detail.groups) now[group.key] += group.amount.samples;
  std::erase_if(detail.instructions, [&](const store::StoredInstruction& each) {
    const auto group = std::ranges::lower_bound(before, each.key.group, {}, &store::Group::key);
    return group == before.end() || now[each.key.group] < group->amount.samples;
  });
}

/// Returns `part` as far as `rest` holds it. Both may have been scaled, and their squares are stored rounded.
Amount take_from(Amount& rest, Amount part) {
  part.samples = std::min(part.samples, rest.samples);
  rest.samples -= part.samples;
  part.total = rest.samples == 0 ? rest.total : std::min(part.total, rest.total);
  rest.total -= part.total;
  const auto total = static_cast<double>(rest.total);
  rest.squares = rest.samples == 0 ? 0
                                   : std::max(rest.squares - part.squares,
                                              total * total / static_cast<double>(rest.samples));
  return part;
}

store::Depth depth_for(const Needs& needs, bool filters_stacks) {
  if (needs.population != Population::samples)
    return filters_stacks ? store::Depth::all : store::Depth::operations;
  if (needs.grain == Grain::stack) return store::Depth::stacks;
  const bool stacks = needs.callers || filters_stacks;
  if (needs.grain == Grain::instruction) return stacks ? store::Depth::stacks : store::Depth::rows;
  return stacks ? store::Depth::stacks_or_groups : store::Depth::groups;
}

}  // namespace

HitReader::HitReader(Matcher& matcher, const Range& range, const TimeFilter& times, const Needs& needs,
                     Visitor& visitor)
    : matcher_(matcher),
      range_(range),
      times_(times),
      needs_(needs),
      visitor_(&visitor),
      overview_(matcher.filter(), needs.auxiliary),
      joins_wall_(asks_for_wall(matcher.filter())) {
  unsigned fields = matcher.fields();
  if (needs.population != Population::samples)
    fields |= needs.population == Population::loads ? kLevelField : kTargetField;
  needs_.population = population_for(fields);
  needs_.grain = std::max({needs.grain, grain_for(fields), needs.callers ? Grain::function : Grain::module});
  if (filters_stacks_ && needs_.population == Population::branches)
    throw UsageError("branches have no stacks", "leave out --under");
  rollups_ = RollupLimits(needs_, matcher.fields());
}

void HitReader::read(OpenStore& opened) {
  store_ = &opened;
  last_owner_ = nullptr;
  for (const WindowSpan& hour : opened.hours) {
    const auto run = opened.runs.find(hour.run);
    if (run == opened.runs.end() || !overlaps(hour, range_)) continue;
    if (can_hold_population(run->second)) {
      read_hour(run->second, hour);
    } else {
      skipped_runs_ = true;
    }
  }
}

std::unique_ptr<HitSums> HitReader::read(OpenStore& opened, const Bounds& bounds) {
  if (needs_.each_window || needs_.population != Population::samples)
    throw UsageError("timelines, branches and loads are not read for a URL", "use pmcctl on the host");
  if (!bounds.module_names) needs_.grain = std::max(needs_.grain, Grain::function);
  std::unique_ptr<HitSums> sums =
      bounds.module_names ? make_module_sums(bounds, needs_.fields)
                          : make_stack_sums(bounds, needs_.fields, opened.catalog, [this] { trim_names(); });
  rollups_.do_without_instructions();
  bounds_ = &bounds;
  sums_ = sums.get();
  matcher_.limit_suggestions(bounds.bytes / kSmallPartOfBounds);
  overview_.limit_gaps(kMostBoundedGaps);
  read(opened);
  if (sums->start_over()) {
    // Only the sums need the second reading. The head keeps what the first has made of it.
    IdleVisitor idle;
    const OverviewBuilder first = overview_;
    const std::pair counts(damaged_, without_native_frames_);
    Visitor* const visitor = std::exchange(visitor_, &idle);
    read(opened);
    sums->start_over();
    overview_ = first;
    std::tie(damaged_, without_native_frames_) = counts;
    visitor_ = visitor;
  }
  ScannedWindow last = overview_.last_window();
  sums->replay([&](const SelectedRun& run, Hit hit) {
    hit.of_waits = overview_.is_of_waits(hit.event);
    if (std::exchange(last.run, &run) != &run) visitor_->begin(last);
    overview_.add_hit(hit);
    visitor_->hit(hit);
  });
  for (std::string& note : sums->notes()) {
    if (std::ranges::count(notes_, note) == 0) notes_.push_back(std::move(note));
  }
  bounds_ = nullptr;
  sums_ = nullptr;
  return sums;
}

bool HitReader::trim_names() {
  matcher_.forget_hits(bounds_->bytes / kSmallPartOfBounds);
  if (!store_->catalog.trim(bounds_->bytes / kCatalogPartOfBounds)) return false;
  matcher_.forget_hits();
  sums_->forget_names();
  last_owner_ = nullptr;
  return true;
}

bool HitReader::sum(const Hit& hit, const store::GroupKey& key, std::uint32_t stack) {
  if (matcher_.passes(hit) && passes_stack(hit, marks_of(stack))) sums_->add(hit, key, stack);
  if (!sums_->full()) return false;
  sums_->fold();
  return true;
}

void HitReader::sum_functions(const SelectedRun& run, const store::Detail& detail) {
  sums_->begin(run, detail.stacks);
  mark_stacks(detail.stacks);
  auto row = detail.rows.begin();
  for (std::uint32_t index = 0; index < detail.groups.size(); ++index) {
    const store::Group& group = detail.groups[index];
    const auto first = row;
    while (row != detail.rows.end() && row->group == index) ++row;
    trim_names();
    Hit hit;
    if (!admit(group, hit)) continue;
    if (first == row) sum(hit, group.key, kNoStack);
    for (auto part = first; part != row; ++part) {
      hit.amount = part->amount();
      locate(detail, part->thread_cpu, part->offset, hit);
      if (sum(hit, group.key, part->stack)) admit(group, hit);
    }
  }
}

bool HitReader::can_hold_population(const SelectedRun& run) const {
  if (needs_.population == Population::samples) return true;
  return needs_.population == Population::branches ? run.stored.run.sees_branches : run.stored.run.sees_loads;
}

void HitReader::read_hour(const SelectedRun& run, const WindowSpan& hour) {
  ScannedWindow whole{&run, hour};
  if (needs_.grain == Grain::module && !needs_.each_window && !needs_.picks && times_.passes_all(hour) &&
      hour.from >= range_.since && hour.to < range_.until && !store_->repeated.contains(hour.run)) {
    auto summary = store_->scan->hour_summary(hour.id);
    if (summary && !needs_idle_split(run.stored.run, *summary, store_->catalog) &&
        !may_change_self(*summary, matcher_.filter().frames, store_->catalog) &&
        !(joins_wall_ && wall_parts_differ(summary->stats, store_->catalog))) {
      store::Detail none;
      begin(whole, *summary, none);
      count_modules(summary->groups);
      return;
    }
  }
  const auto windows = read_or([&] { return store_->scan->windows(hour); }, std::vector<WindowSpan>());
  // An hour's windows follow one another, so any that is missing was damaged.
  WallTime reached = hour.from;
  for (const WindowSpan& span : windows) {
    note_missing(run, reached, span.from);
    reached = span.to;
    ScannedWindow window{&run, span};
    if (!belongs_to(span, range_) || store_->repeats(hour.run, span.middle())) continue;
    if (!times_.passes(span)) {
      overview_.add_hole(window, "left out by the filter");
    } else if (!needs_.picks || needs_.picks(window)) {
      read_window(window);
    }
  }
  note_missing(run, reached, hour.to);
}

void HitReader::note_missing(const SelectedRun& run, WallTime from, WallTime to) {
  const ScannedWindow hole{&run, {.from = from, .to = to}};
  if (to - from <= store::kWidestSeam || !overlaps(hole.span, range_)) return;
  ++damaged_;
  overview_.add_hole(hole, store::kDamagedReason);
}

void HitReader::read_window(ScannedWindow& window) {
  const bool rolled_up = window.span.level != RollupLevel::window;
  if (rolled_up && !rollups_.may_answer()) return overview_.add_hole(window, rollups_.leave_out());
  store::Summary summary;
  store::Detail detail;
  try {
    load_window(window, summary, detail);
  } catch (const store::Damaged&) {
    ++damaged_;
    overview_.add_hole(window, store::kDamagedReason);
    return;
  }
  if (rolled_up && !rollups_.answers(detail)) return overview_.add_hole(window, rollups_.leave_out());
  work_ += (summary.groups.size() + detail.groups.size() + detail.rows.size() + detail.stacks.nodes.size()) /
           kGroupsForOneHit;
  if (needs_.least_function > 0 && needs_.grain == Grain::function && matcher_.fields() == 0)
    keep_large_functions(detail.groups, needs_.least_function);
  begin(window, summary, detail);
  count_modules(summary.groups);
  if (needs_.population != Population::samples) {
    show_operations(detail);
  } else if (needs_.grain > Grain::module && sums_ != nullptr) {
    sum_functions(*window.run, detail);
  } else if (needs_.grain > Grain::module) {
    show_functions(detail);
  }
}

void HitReader::load_window(const ScannedWindow& window, store::Summary& summary, store::Detail& detail) {
  const WindowId id = window.span.id;
  const store::Depth depth = depth_for(needs_, filters_stacks_);
  summary = store_->scan->summary(id);
  const bool splits_idle = needs_idle_split(window.run->stored.run, summary, store_->catalog);
  const FrameView view = matcher_.filter().frames;
  const bool moves_samples =
      needs_.population == Population::samples && may_change_self(summary, view, store_->catalog);
  const bool with_rows = depth == store::Depth::rows || depth == store::Depth::stacks;
  // Samples move by their stacks whatever was asked for, so that all views of a range have the same totals.
  if (splits_idle || moves_samples) {
    detail = store_->scan->detail(id, with_rows ? store::Depth::stacks : store::Depth::stacks_or_groups);
  } else if (needs_.grain > Grain::module) {
    detail = store_->scan->detail(id, depth);
  }
  const bool regroups = (splits_idle || moves_samples) && !detail.instructions.empty();
  const std::vector<store::Group> before = regroups ? detail.groups : std::vector<store::Group>();
  if (needs_.population == Population::samples) {
    without_native_frames_ +=
        apply_view(detail, view, window.span.level != RollupLevel::window, store_->catalog);
  }
  if (moves_samples) summary.groups = groups_by_module(detail, store_->catalog);
  if (splits_idle) split_idle(summary, detail, store_->catalog);
  if (regroups) drop_instructions_of_shrunk_groups(before, detail);
  if (needs_.population != Population::samples && splits_idle) {
    detail = store_->scan->detail(id, depth);
    split_idle(detail.operations, store_->catalog);
  } else if (depth == store::Depth::groups) {
    detail = {.groups = std::move(detail.groups)};
  } else if (depth == store::Depth::rows) {
    detail.stacks = {};
    for (store::Row& row : detail.rows) row.stack = kNoStack;
  }
}

void HitReader::begin(ScannedWindow& window, store::Summary& summary, store::Detail& detail) {
  if (bounds_ != nullptr && bounds_->abandoned && bounds_->abandoned())
    throw Error("the request was abandoned", "ask again");
  if (bounds_ != nullptr && needs_.grain == Grain::module) sums_->begin(*window.run, {});
  if (joins_wall_) {
    lacks_wall_ = !join_wall_parts(summary, detail, store_->catalog);
    skipped_wall_ = skipped_wall_ || lacks_wall_;
  }
  folds_idle_threads_ = folds_idle_threads(matcher_.filter(), window.run->stored.run);
  overview_.add_window(window, summary.stats, store_->catalog);
  matcher_.begin(*window.run);
  visitor_->begin(window);
}

bool HitReader::identify(const store::Group& group, Hit& hit) {
  const store::GroupKey& key = group.key;
  const bool first = last_owner_ == nullptr;
  if (first || key.event != last_key_.event)
    last_event_ = overview_.place_of(store_->catalog.event(key.event));
  if (first || key.owner != last_key_.owner || key.state.context != last_key_.state.context)
    last_owner_ = &store_->catalog.owner(key.owner, key.state.context);
  last_key_ = key;
  hit.event = last_event_.value_or(0);
  hit.amount = group.amount;
  hit.owner = &last_owner_->name;
  hit.state = key.state;
  hit.of_waits = overview_.is_of_waits(hit.event);
  return last_event_.has_value() && !(lacks_wall_ && hit.of_waits);
}

bool HitReader::is_folded(const Hit& hit) const {
  return folds_idle_threads_ && hit.of_waits && (hit.state.flags & kIdleThread) != 0;
}

bool HitReader::counts(const Module& module, Hit& hit) const {
  hit.module = &module;
  return module.kind != ModuleKind::idle || matcher_.filter().idle;
}

bool HitReader::admit(const store::Group& group, Hit& hit) {
  if (!identify(group, hit) || !last_owner_->wanted || is_folded(hit)) return false;
  ++work_;
  const auto& code = store_->catalog.code(group.key.code, group.key.state.context);
  hit.code = &code.name;
  hit.named = code.name.named;
  own_marks_ = code.stack_marks;
  return counts(*code.name.module, hit) && code.wanted;
}

void HitReader::count_modules(const std::vector<store::Group>& groups) {
  Hit hit;
  for (const store::Group& group : groups) {
    if (sums_ != nullptr) trim_names();
    if (!identify(group, hit)) continue;
    const auto& module = store_->catalog.module(store::module_of_code(group.key.code), hit.state.context);
    if (!counts(module.name, hit)) {
      overview_.add_idle(hit.event, hit.amount);
      continue;
    }
    if (is_folded(hit)) {
      overview_.add_idle_threads(hit.event, hit.amount);
      continue;
    }
    overview_.add_unfiltered(hit.event, hit.amount);
    hit.named = store::code_is_named(group.key.code);
    if (needs_.grain != Grain::module || !last_owner_->wanted || !module.wanted) continue;
    if (sums_ != nullptr) {
      sum(hit, group.key, kNoStack);
    } else {
      show(hit);
    }
  }
}

void HitReader::mark_stacks(const store::Stacks& stacks) {
  if (!filters_stacks_) return;
  std::vector<std::uint8_t> of_sites;
  for (const store::Site& site : stacks.sites) {
    if (sums_ != nullptr) trim_names();
    of_sites.push_back(site.function == 0 ? std::uint8_t{Matcher::kUnknownFrames}
                                          : store_->catalog.code(site.function).stack_marks);
  }
  stack_marks_ = {0, Matcher::kUnknownFrames};  // The two roots. A parent comes before its children.
  for (std::size_t node = store::kStackRoots; node < stacks.nodes.size(); ++node)
    stack_marks_.push_back(stack_marks_[stacks.nodes[node].parent] | of_sites[stacks.nodes[node].frame]);
}

std::uint8_t HitReader::marks_of(std::uint32_t stack) const {
  return !filters_stacks_ || stack == kNoStack ? std::uint8_t{Matcher::kNoFrames} : stack_marks_[stack];
}

std::optional<std::uint8_t> HitReader::common_marks(std::span<const store::Row> rows) const {
  const auto marks_of_row = [&](const store::Row& row) -> std::uint8_t {
    const std::uint8_t marks = own_marks_ | marks_of(row.stack);
    // Frames that are not known do not matter beside one that the filter names.
    const auto named = static_cast<std::uint8_t>(marks & (Matcher::kWantedFrame | Matcher::kExcludedFrame));
    return named != 0 ? named : marks;
  };
  if (rows.empty() || !filters_stacks_) return marks_of(kNoStack);
  const std::uint8_t marks = marks_of_row(rows.front());
  const bool alike =
      std::ranges::all_of(rows, [&](const store::Row& row) { return marks_of_row(row) == marks; });
  return alike ? std::optional(marks) : std::nullopt;
}

/// A rolled-up load has no stack, but its callers are among those of its function's samples.
std::uint8_t HitReader::marks_of(const store::Detail& detail, const store::OperationKey& key) const {
  if (!filters_stacks_ || !detail.is_rolled_up()) return marks_of(key.stack);
  const auto group = std::ranges::lower_bound(detail.groups, key.group, {}, &store::Group::key);
  if (group == detail.groups.end() || group->key != key.group) return Matcher::kUnknownFrames;
  const auto index = static_cast<std::uint32_t>(group - detail.groups.begin());
  return common_marks(std::ranges::equal_range(detail.rows, index, {}, &store::Row::group))
      .value_or(Matcher::kUnknownFrames);
}

bool HitReader::passes_stack(const Hit& hit, std::uint8_t marks) {
  return !filters_stacks_ || matcher_.passes_stack(own_marks_ | marks, hit.amount);
}

void HitReader::show_functions(const store::Detail& detail) {
  mark_stacks(detail.stacks);
  work_ += detail.stacks.sites.size();
  sites_.clear();
  for (const store::Site& site : detail.stacks.sites) {
    Caller& caller = sites_.emplace_back();
    if (site.function == 0) continue;
    const auto& [code, wanted, marks] = store_->catalog.code(site.function);
    caller = {&code, code.stored_start + (code.folded ? 0 : site.offset), wanted};
  }
  auto row = detail.rows.begin();
  Hit hit;
  for (std::uint32_t index = 0; index < detail.groups.size(); ++index) {
    const auto first = row;
    while (row != detail.rows.end() && row->group == index) ++row;
    if (!admit(detail.groups[index], hit)) continue;
    if (rollups_.shows_instructions() && detail.is_rolled_up()) {
      const auto instructions = std::ranges::equal_range(detail.instructions, detail.groups[index].key, {},
                                                         [](const auto& each) { return each.key.group; });
      if (const auto marks = detail.instructions.empty() ? std::nullopt : common_marks({first, row})) {
        if (passes_stack(hit, *marks)) show_instructions(instructions, hit);
        continue;
      }
    }
    if (first == row && passes_stack(hit, marks_of(kNoStack))) show(hit);
    for (auto part = first; part != row; ++part) show_row(detail, *part, hit);
  }
}

void HitReader::show_instructions(std::span<const store::StoredInstruction> instructions, Hit hit) {
  Amount rest = hit.amount;
  for (const auto& [key, amount] : instructions) {
    hit.amount = take_from(rest, amount);
    set_offset(key.offset, hit);
    show(hit);
  }
  hit.amount = rest;
  set_offset(store::kNoOffset, hit);
  if (has_events(rest)) show(hit);
}

/// A filter on lines or addresses also decides which call sites have rows.
void HitReader::filter_callers(const Hit& hit) {
  for (Caller& caller : callers_) caller.wanted = caller.wanted && matcher_.passes(hit.in(caller));
}

void HitReader::show_operations(const store::Detail& detail) {
  mark_stacks(detail.stacks);
  Hit hit;
  for (const store::StoredOperation& operation : detail.operations) {
    const store::OperationKey& key = operation.key;
    if (is_branch(key.outcome) != (needs_.population == Population::branches)) continue;
    hit.operation = &operation;
    if (!admit({key.group, operation.amount}, hit)) continue;
    if (is_branch(key.outcome)) {
      const Code& target = store_->catalog.code(key.target.function).name;
      hit.target = {&target, target.stored_start + (target.folded ? 0 : key.target.offset)};
    }
    locate(detail, key.thread_cpu, key.offset, hit);
    set_offset(key.offset, hit);
    if (passes_stack(hit, marks_of(detail, key))) show(hit);
  }
}

void HitReader::show_row(const store::Detail& detail, const store::Row& row, Hit hit) {
  hit.amount = row.amount();
  locate(detail, row.thread_cpu, row.offset, hit);
  // Listing the callers is slow, so the filter is asked first.
  if (!matcher_.passes(hit)) return rollups_.count(hit, false);
  if (!passes_stack(hit, marks_of(row.stack))) return;
  if (row.stack != kNoStack && (needs_.callers || needs_.grain == Grain::stack)) {
    callers_.clear();
    std::uint32_t node = row.stack;
    for (; node >= store::kStackRoots; node = detail.stacks.nodes[node].parent) {
      const std::uint32_t site = detail.stacks.nodes[node].frame;
      Caller& caller = callers_.emplace_back(sites_[site]);
      if (hit.state.context != Context::idle || caller.code == nullptr) continue;
      const auto& [code, wanted, marks] =
          store_->catalog.code(detail.stacks.sites[site].function, Context::idle);
      caller = {&code, caller.offset, wanted};
    }
    if (needs_.callers && (matcher_.fields() & kOffsetField) != 0) filter_callers(hit);
    hit.has_stack = true;
    hit.truncated = node == store::kTruncatedRoot;
    hit.callers = callers_;
  }
  show(hit);
}

void HitReader::show(const Hit& hit) {
  const bool passes = matcher_.passes(hit);
  rollups_.count(hit, passes);
  if (!passes) return;
  overview_.add_hit(hit);
  visitor_->hit(hit);
}

Overview HitReader::finish() {
  Overview overview = overview_.finish();
  overview.population = needs_.population;
  overview.work = work_;
  if (skipped_runs_) {
    const bool branches = needs_.population == Population::branches;
    const std::string what = branches ? "branch records" : "precise samples";
    if (overview.runs.empty()) {
      throw Error(
          "this range holds no " + what,
          branches ? "sample with --branches" : "sample with -e ibs-op on AMD, or -e mem-loads on Intel");
    }
    overview.notes.push_back("Runs without " + what + " are left out.");
  }
  if (skipped_wall_)
    overview.notes.emplace_back(
        "Time in which only one of cpu-clock and off-cpu was sampled is left out of wall.");
  if (damaged_ > 0) {
    overview.warnings.push_back(
        fmt::format("{} damaged {} left out", damaged_, damaged_ == 1 ? "window is" : "windows are"));
  }
  if (without_native_frames_ > 0) {
    overview.warnings.push_back(fmt::format(
        "{} samples stay with their Python or Java function, since rolled-up history and rare stacks keep no "
        "native frame of the runtime's below it",
        without_native_frames_));
  }
  rollups_.warn(overview);
  overview.notes.insert(overview.notes.end(), notes_.begin(), notes_.end());
  const bool any_folded = std::ranges::any_of(
      overview.events, [](const EventOverview& event) { return event.folded.samples > 0; });
  if (overview.coarsest != RollupLevel::window && (any_folded || (matcher_.fields() & kCodeField) != 0)) {
    overview.notes.emplace_back(
        "Part of this range is rolled up, where rare functions are folded into one row for their module.");
  } else if (any_folded) {
    overview.notes.emplace_back(
        "To save room, the rare functions of programs that have very many are folded into one row for their "
        "module.");
  }
  return overview;
}

}  // namespace pmc::query
