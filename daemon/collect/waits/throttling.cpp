// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/throttling.h"

#include <algorithm>

#include "base/model/wait.h"

namespace pmc::waits {
namespace {

/// A thread's cgroup is looked up at most so often, and only once it has waited so long for a CPU in that
/// time.
constexpr Nanos kLookUpEvery = 500 * kMillisecond;
constexpr Nanos kLeastReadyToLookUp = 4 * kMillisecond;

}  // namespace

void move_to_throttled(Tally& tally, const std::map<std::uint32_t, double>& shares) {
  std::vector<Count>& counts = tally.window.counts;
  std::map<std::uint32_t, std::uint32_t> twins;  // From a count of waits for a CPU to that of throttled ones.
  double owed = 0.5;  // Samples are moved whole, and what rounding leaves goes to the next.
  // Moves a share of so many of a count's samples, and returns what it has moved.
  const auto move = [&](std::uint32_t index, std::uint64_t samples, std::uint64_t total) {
    Count part{counts[index].key};
    const auto share = shares.find(tally.window.tasks[part.key.task].tid);
    if (wait_of(part.key.flags) != Wait::cpu || share == shares.end()) return part;
    owed += std::min(share->second, 1.0) * static_cast<double>(samples);
    part.samples = std::min(static_cast<std::uint64_t>(owed), samples);
    if (part.samples == 0) return part;
    owed -= static_cast<double>(part.samples);
    part.total = part.samples == samples ? total : total / samples * part.samples;
    part.key.flags = with_wait(part.key.flags, Wait::throttled);
    const auto [twin, is_new] = twins.try_emplace(index, counts.size());
    if (is_new) counts.push_back({part.key});
    Count& from = counts[index];
    Count& to = counts[twin->second];
    part.squares = from.squares * (static_cast<double>(part.samples) / static_cast<double>(from.samples));
    from = {from.key, from.samples - part.samples, from.total - part.total, from.squares - part.squares};
    to = {to.key, to.samples + part.samples, to.total + part.total, to.squares + part.squares};
    return part;
  };
  const auto old_counts = static_cast<std::uint32_t>(tally.rows.empty() ? counts.size() : 0);
  for (std::uint32_t index = 0; index < old_counts; ++index)
    move(index, counts[index].samples, counts[index].total);
  for (SampleRow& row : std::exchange(tally.rows, {})) {
    const Count part = move(row.count, row.repeats, row.weight);
    if (part.samples > 0) {
      SampleRow& moved = tally.rows.emplace_back(row);
      moved.count = twins.at(row.count);
      row.repeats -= moved.repeats = static_cast<std::uint32_t>(part.samples);
      row.weight -= moved.weight = part.total;
    }
    if (row.repeats > 0) tally.rows.push_back(std::move(row));
  }

  // A count that has gone over whole would be left empty.
  std::vector<std::uint32_t> places;
  std::uint32_t kept = 0;
  for (std::uint32_t index = 0; index < counts.size(); ++index) {
    places.push_back(kept);
    if (counts[index].samples > 0 || !twins.contains(index)) counts[kept++] = counts[index];
  }
  counts.resize(kept);
  for (SampleRow& row : tally.rows) row.count = places[row.count];
}

void Throttling::notice(const std::vector<Record>& records) {
  for (const Record& record : records) {
    const auto* sample = std::get_if<Sample>(&record);
    if (sample != nullptr && wait_of(sample->flags) == Wait::cpu) notice(*sample);
  }
}

void Throttling::notice(const Sample& sample) {
  if (sample.time - noticed_since_ > kLookUpEvery) {
    noticed_.clear();
    noticed_since_ = sample.time;
  }
  Nanos& ready = noticed_[sample.tid];
  const bool was_due = ready >= kLeastReadyToLookUp;
  ready += static_cast<Nanos>(sample.weight);
  if (ready < kLeastReadyToLookUp) return;
  if (!was_due) pool_.post(0, std::bind_front(&QuotaWatch::look_up, watch_, sample.pid, sample.tid));
  if (sample.time < polled_at_ + kPollQuotasEvery) return;
  polled_at_ = sample.time;
  // The second sees the end of a stop that the thread is in by now.
  for (const Nanos delay : {Nanos{0}, kPollQuotasEvery})
    pool_.post(0, std::bind_front(&QuotaWatch::poll, watch_), delay);
}

void Throttling::split(Tally& tally) {
  const Window& window = tally.window;
  std::map<std::uint32_t, QuotaWatch::Ready> ready;
  for (const Count& count : window.counts) {
    if (wait_of(count.key.flags) != Wait::cpu) continue;
    QuotaWatch::Ready& thread = ready[window.tasks[count.key.task].tid];
    thread.time += static_cast<Nanos>(count.total);
    thread.cpus.insert(count.key.cpu);
  }
  if (!ready.empty() && pool_.post(0, std::bind_front(&QuotaWatch::poll, watch_)))
    pool_.wait(kPollQuotasEvery);
  const std::map<std::uint32_t, double> shares =
      watch_->shares(ready, window.monotonic_from + window.duration);
  if (!shares.empty()) move_to_throttled(tally, shares);
}

}  // namespace pmc::waits
