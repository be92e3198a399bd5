// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/jit_images.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/os/clock.h"
#include "collect/jit/jit_namer.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {
namespace {

constexpr Nanos kShortestInterval = 2 * kMillisecond;
constexpr Nanos kLongestInterval = 500 * kMillisecond;
constexpr Nanos kForgetMaplessAfter = kMinute;
/// After this, a runtime's samples no longer wait for its rules.
constexpr Nanos kLongestWaitForRules = kSecond;
constexpr std::size_t kMostJitAncestors = 3;
constexpr std::size_t kMostDescents = 16384;

}  // namespace

class JitImages::Interval : public Image {
 public:
  Interval(JitNamer& namer, JitWatch& watch, std::shared_ptr<Runtime> runtime,
           std::vector<Ancestor> ancestors, Nanos from)
      : namer_(namer),
        watch_(watch),
        runtime_(std::move(runtime)),
        ancestors_(std::move(ancestors)),
        from_(from),
        to_(from) {}

  Unwinding unwinding() override {
    const Nanos now = os::monotonic_now();
    if (first_asked_ == 0) first_asked_ = now;
    Unwinding found{.known = true};
    const auto ask = [&](const std::shared_ptr<Runtime>& runtime, Nanos time) {
      if (now < first_asked_ + kLongestWaitForRules && !runtime->knows_rules(time)) {
        runtime->asked = now;
        watch_.look_now(runtime);
        watch_.reader().request(runtime);
        found.known = false;
        found.coming = {runtime->user(), first_asked_};
      }
      found.has_own_rules = found.has_own_rules || runtime->has_rules();
    };
    ask(runtime_, to_ + kShortestInterval);
    for (const auto& [runtime, forked] : ancestors_) ask(runtime, forked);
    return found;
  }
  std::optional<pmcs_unwind_rule> rule_at(std::uint64_t address) override {
    std::optional<pmcs_unwind_rule> rule = runtime_->rule_at(address);
    for (auto older = ancestors_.rbegin(); !rule && older != ancestors_.rend(); ++older)
      rule = older->runtime->rule_at(address);
    return rule;
  }

  bool extend(Nanos time, Nanos longest) {
    if (time < from_ || time > from_ + longest) return false;
    if (time > to_.load(std::memory_order_relaxed)) to_.store(time, std::memory_order_relaxed);
    return true;
  }
  [[nodiscard]] bool is_named_late() const override { return true; }
  void prepare(std::span<const std::uint64_t> offsets) override {
    asked_.clear();
    for (const auto& [runtime, forked] : ancestors_) {
      JitQuestions& questions = namer_.questions_for(runtime);
      asked_.emplace_back(&questions, questions.ask(offsets, forked, forked, true));
    }
    JitQuestions& questions = namer_.questions_for(runtime_);
    asked_.emplace_back(&questions, questions.ask(offsets, from_, to_));
  }
  std::vector<Frame> name(std::span<const std::uint64_t> /*offsets*/, FrameWriter& writer) override {
    std::vector<Frame> frames;
    for (const auto& [questions, number] : asked_) frames = questions->frames(number, writer, frames);
    return frames;
  }

 private:
  JitNamer& namer_;
  JitWatch& watch_;
  const std::shared_ptr<Runtime> runtime_;
  const std::vector<Ancestor> ancestors_;
  const Nanos from_;
  std::atomic<Nanos> to_;
  Nanos first_asked_ = 0;
  std::vector<std::pair<JitQuestions*, std::size_t>> asked_;
};

JitImages::JitImages(std::shared_ptr<code::Symbolizer> symbolizer, JitLimits limits)
    : interval_length_(kShortestInterval) {
  rlimit open_files{};
  getrlimit(RLIMIT_NOFILE, &open_files);
  limits.descriptors = std::min<rlim_t>(limits.descriptors, open_files.rlim_cur / 3);
  watch_ = std::make_shared<JitWatch>(std::move(symbolizer), limits);
  namer_ = std::make_unique<JitNamer>(watch_, limits);
}

JitImages::~JitImages() {
  watch_->stop();
}

JitImages::Entry& JitImages::entry_for(std::uint32_t pid, Nanos born, Nanos time) {
  for (auto at = entries_.lower_bound({pid, born}); at != entries_.end() && at->first.first == pid; ++at) {
    const Runtime& runtime = *at->second.runtime;
    if (at->first.second <= time && runtime.ended >= time && !JitWatch::is_evicted(runtime))
      return at->second;
  }
  Entry& entry = entries_[{pid, time}] = {watch_->follow(pid, time)};
  // No record will tell again of a jitdump that an evicted runtime had.
  if (watch_->has_evicted()) entry.runtime->search_for_dump();
  return entry;
}

void JitImages::watch(const Mapping& mapping) {
  const bool is_dump = process::kind_of(mapping) == process::MappingKind::jitdump;
  const Entry& entry = entry_for(mapping.pid, 0, mapping.time);
  if (is_dump && entry.runtime->expect_dump(mapping)) watch_->look_now(entry.runtime);
  if (!is_dump) entry.runtime->expect_code(mapping);
}

void JitImages::fork(std::uint32_t parent, std::uint32_t child, Nanos time) {
  const auto older = descents_.find(parent);
  Descent descent = older != descents_.end() ? Descent{older->second.ancestors} : Descent();
  for (auto at = entries_.lower_bound({parent, 0}); at != entries_.end() && at->first.first == parent; ++at) {
    if (at->second.runtime->ended >= time) descent.ancestors.push_back({at->second.runtime, time});
  }
  while (descent.ancestors.size() > kMostJitAncestors) descent.ancestors.erase(descent.ancestors.begin() + 1);
  if (!descent.ancestors.empty() && descents_.size() < kMostDescents)
    descents_.try_emplace(child, std::move(descent));
}

bool JitImages::follows_frame_pointers(std::uint32_t pid, Nanos born, Nanos time) const {
  const auto is_plain = [time](Runtime& runtime) {
    return !runtime.has_rules() && runtime.knows_rules(time);
  };
  bool plain = true;
  for (auto at = entries_.lower_bound({pid, born}); at != entries_.end() && at->first.first == pid; ++at)
    plain = plain && is_plain(*at->second.runtime);
  if (const auto descent = descents_.find(pid); descent != descents_.end()) {
    for (const Ancestor& ancestor : descent->second.ancestors)
      plain = plain && !ancestor.runtime->has_rules();
  }
  return plain;
}

void JitImages::exited(std::uint32_t pid) {
  if (const auto descent = descents_.find(pid); descent != descents_.end())
    descent->second.exited = os::monotonic_now();
  for (auto at = entries_.lower_bound({pid, 0}); at != entries_.end() && at->first.first == pid; ++at)
    JitWatch::note_exit(*at->second.runtime);
}

void JitImages::end(std::uint32_t pid, Nanos time) {
  for (auto at = entries_.lower_bound({pid, 0}); at != entries_.end() && at->first < std::pair(pid, time);
       ++at) {
    at->second.runtime->ended = std::min(at->second.runtime->ended.load(), time);
  }
}

std::shared_ptr<Image> JitImages::image_at(std::uint32_t pid, Nanos born, Nanos time) {
  Entry& entry = entry_for(pid, born, time);
  ++entry.samples;
  if (!entry.interval || !entry.interval->extend(time, interval_length_)) {
    const auto descent = descents_.find(pid);
    std::vector<Ancestor> ancestors =
        descent != descents_.end() ? descent->second.ancestors : std::vector<Ancestor>();
    std::erase_if(ancestors, [](const Ancestor& each) {
      return each.runtime->looked() > each.forked && !each.runtime->has_file();
    });
    entry.interval = std::make_shared<Interval>(*namer_, *watch_, entry.runtime, std::move(ancestors), time);
    samples_ += entry.samples;
    watch_->note_samples(entry.runtime, time, std::exchange(entry.samples, 0));
  }
  return entry.interval;
}

void JitImages::supervise(Nanos released) {
  watch_->supervise();
  if (released - counted_since_ < kSecond) return;
  // Samples in different intervals are counted apart. On a large machine longer intervals keep that cheap.
  const Nanos busy_cpus = static_cast<Nanos>(samples_) * kMillisecond / (released - counted_since_);
  interval_length_ = std::clamp(busy_cpus * kShortestInterval, kShortestInterval, kLongestInterval);
  counted_since_ = released;
  samples_ = 0;
  std::erase_if(descents_,
                [released](const auto& entry) { return entry.second.exited < released - kSecond; });
  std::erase_if(entries_, [released](const auto& entry) {
    Runtime& runtime = *entry.second.runtime;
    const Nanos active = std::max(runtime.since, runtime.last_sample.load());
    if (!runtime.has_file() && active < released - kForgetMaplessAfter) runtime.ended = 0;
    return runtime.ended < released || JitWatch::is_evicted(runtime);
  });
}

bool JitImages::wait(const NameWait& limit) {
  return namer_->wait(limit);
}

void JitImages::collect(FrameWriter& writer, std::vector<Function>& late_names) {
  namer_->begin_window(writer, late_names);
}

void JitImages::resume(const Module& module, const std::vector<std::uint64_t>& addresses) {
  namer_->resume(module, addresses);
}

JitImages::Backlog JitImages::backlog() const {
  return namer_->backlog();
}

}  // namespace pmc::collect
