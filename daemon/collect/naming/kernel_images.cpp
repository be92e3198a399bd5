// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/kernel_images.h"

#include "base/os/clock.h"
#include "collect/naming/io_pool.h"
#include "collect/naming/kernel_history.h"

namespace pmc::collect {
namespace {

constexpr Nanos kKernelLookEvery = 50 * kMillisecond;
constexpr Nanos kSeldomLookEvery = 500 * kMillisecond;
constexpr Nanos kKernelInterval = 10 * kMillisecond;
constexpr std::size_t kMostGenerated = 65536;

}  // namespace

/// Keeps the history up to date.
class KernelImages::Watch : public std::enable_shared_from_this<Watch> {
 public:
  KernelHistory history;
  IoPool io_pool;
  std::atomic<bool> seldom = false;
  std::atomic<bool> sampled = false;
  std::atomic<bool> sampled_outside_core = false;

  void keep_looking(Nanos delay) {
    io_pool.post(
        0,
        [self = shared_from_this()] {
          const Nanos began = os::read_clock(CLOCK_THREAD_CPUTIME_ID);
          self->look(self->sampled_outside_core.exchange(false));
          // However many modules there are and however they churn, looking takes a small part of a CPU.
          const Nanos spent = os::read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
          self->keep_looking(self->seldom ? kSeldomLookEvery
                                          : std::clamp(200 * spent, kKernelLookEvery, 5 * kKernelLookEvery));
        },
        delay);
  }

  void look_soon() {
    if (look_asked_.exchange(true)) return;
    const bool posted = io_pool.post(0, [self = shared_from_this()] {
      self->look_asked_ = false;
      self->look(true);
    });
    if (!posted) look_asked_ = false;
  }

 private:
  void look(bool thorough) {
    history.look(thorough);
    if (sampled) history.read_symbols();
  }

  std::atomic<bool> look_asked_ = false;
};

/// The whole kernel, during a stretch of time.
class KernelImages::Interval : public Image {
 public:
  Interval(std::shared_ptr<Watch> watch, Nanos begin, Nanos end)
      : from(begin), to(end), watch_(std::move(watch)) {}

  void prepare(std::span<const std::uint64_t> /*offsets*/) override { watch_->look_soon(); }

  std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) override {
    std::vector<Frame> frames;
    for (const std::uint64_t address : offsets)
      frames.push_back(watch_->history.name(address, from, to, writer));
    return frames;
  }

  const Nanos from;
  const Nanos to;

 private:
  const std::shared_ptr<Watch> watch_;
};

/// One function that a record announced.
class KernelImages::Generated : public Image {
 public:
  explicit Generated(const KernelCode& code) : length(code.length), name_(code.name) {}

  std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) override {
    const Frame first =
        writer.frame(writer.add(describe_generated(name_)), {.size = length, .name = name_}, 0);
    std::vector<Frame> frames;
    for (const std::uint64_t offset : offsets) frames.push_back({first.function, offset});
    return frames;
  }

  const std::uint32_t length;

 private:
  const std::string name_;
};

KernelImages::KernelImages()
    : watch_(std::make_shared<Watch>()), core_(std::make_shared<Interval>(watch_, 0, 0)) {
  watch_->keep_looking(0);
}

KernelImages::~KernelImages() {
  watch_->io_pool.stop();
}

void KernelImages::look_seldom(bool seldom) {
  watch_->seldom = seldom;
}

void KernelImages::apply(const KernelCode& code) {
  auto first = generated_.lower_bound(code.start);
  if (first != generated_.begin() && code.start - std::prev(first)->first < std::prev(first)->second->length)
    --first;
  generated_.erase(first, generated_.upper_bound(code.start + std::max(code.length, 1U) - 1));
  if (code.removed) return;
  watch_->history.note_generated(code.start, code.time);
  if (generated_.size() < kMostGenerated) generated_[code.start] = std::make_shared<Generated>(code);
}

void KernelImages::apply(const SidebandLoss& loss) {
  if (!loss.tasks) return;
  generated_.clear();
  watch_->history.forget_generated(loss.time);
}

CodeLocation KernelImages::locate(std::uint64_t address, Nanos time) {
  const KernelHistory& history = watch_->history;
  if (address < history.text_end && address >= history.text_start) return {core_, address};
  if (auto after = generated_.upper_bound(address); after != generated_.begin()) {
    const auto& [start, function] = *--after;
    if (address - start < function->length) return {function, address - start};
  }
  if (history.hidden) return {core_, address};
  watch_->sampled_outside_core.store(true, std::memory_order_relaxed);
  if (!watch_->sampled.load(std::memory_order_relaxed)) {
    watch_->sampled = true;
    watch_->look_soon();
  }
  return {interval_at(time), address};
}

const std::shared_ptr<KernelImages::Interval>& KernelImages::interval_at(Nanos time) {
  const Nanos quiet_until = watch_->history.quiet_until;
  const Nanos quiet_from = watch_->history.quiet_from;
  if (time > quiet_from && time <= quiet_until) {
    // While nothing changes, one instant stands for all.
    if (!quiet_ || quiet_->from <= quiet_from) quiet_ = std::make_shared<Interval>(watch_, time, time);
    return quiet_;
  }
  if (!changing_ || time < changing_->from || time > changing_->to) {
    changing_ = std::make_shared<Interval>(watch_, time, time + kKernelInterval);
  }
  return changing_;
}

void KernelImages::wait() {
  watch_->io_pool.wait(kMinute);
}

}  // namespace pmc::collect
