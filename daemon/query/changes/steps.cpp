// SPDX-License-Identifier: GPL-2.0-or-later
// Binary segmentation. In a stretch of the series, the part whose mean differs most from the rest is sought
// at each scale. The largest that passes all tests is cut out, and the search goes on in the pieces.
#include "query/changes/steps.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "query/statistics.h"

namespace pmc::query {
namespace {

constexpr double kHourSeconds = 3600;
constexpr double kDaySeconds = 24 * kHourSeconds;
/// A stretch is divided into at least so many blocks, whose means tell its noise.
constexpr double kFewestBlocks = 16;
/// With so many, the blocks' whole spread counts as noise, and not only the differences of neighbours.
constexpr std::size_t kBlocksForSpread = 32;
/// A step is so many times the usual difference between neighbouring blocks. A drift or a wave is not.
constexpr double kLeastAbruptness = 3.2;
/// A series that rises and falls by this part of a step so many times has a habit.
constexpr double kAlikePart = 0.6;
constexpr int kFewestRecurrences = 3;
constexpr std::size_t kMostSteps = 64;

/// The points from `begin` up to `end`.
struct Part {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
};

/// Jobs run by the hour and load goes by the day, so blocks of whole hours or days hold equally much of them.
double whole_periods(double seconds) {
  const double period = seconds >= kDaySeconds ? kDaySeconds : kHourSeconds;
  return seconds < period ? seconds : std::floor(seconds / period) * period;
}

/// Those between neighbours, added up.
double squared_differences(const std::vector<double>& values) {
  double sum = 0;
  for (std::size_t index = 1; index < values.size(); ++index)
    sum += std::pow(values[index] - values[index - 1], 2);
  return sum;
}

class StepFinder {
 public:
  StepFinder(std::span<const Point> points, const StepTest& test) : points_(points), test_(test) {
    sums_.reserve(points.size() + 1);
    for (const Point& point : points) {
      const Sums last = sums_.back();
      sums_.push_back({last.weight + point.weight, last.weighted + point.weight * point.rate,
                       last.variance + point.weight * point.weight / point.seconds});
    }
  }

  Steps find() {
    std::vector<std::size_t> cuts{0, points_.size()};
    for (std::vector<Part> open{{0, points_.size()}}; !open.empty() && cuts.size() < kMostSteps;) {
      const Part all = open.back();
      open.pop_back();
      const std::vector<Part> pieces = split(all);
      for (const Part& piece : pieces) cuts.push_back(piece.begin);
      open.insert(open.end(), pieces.begin(), pieces.end());
    }
    std::ranges::sort(cuts);
    cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
    const auto step_at = [&](std::size_t cut) {
      return Step{cuts[cut], level_of({cuts[cut - 1], cuts[cut]}, true),
                  level_of({cuts[cut], cuts[cut + 1]}, false)};
    };
    // A part was cut out as a whole, but may be level with one of its neighbours.
    for (std::size_t cut = 1; cut + 1 < cuts.size();) {
      if (const Step step = step_at(cut); is_large(step.before, step.after)) {
        ++cut;
      } else {
        cuts.erase(cuts.begin() + static_cast<std::ptrdiff_t>(cut));
        cut = std::max<std::size_t>(cut - 1, 1);
      }
    }
    for (std::size_t cut = 1; cut + 1 < cuts.size(); ++cut) found_.steps.push_back(step_at(cut));
    return found_;
  }

 private:
  struct Sums {
    double weight = 0;
    double weighted = 0;  ///< Of the rates.
    double variance = 0;  ///< Of `weighted` by sampling, for a rate and a sample's weight of 1.

    Sums operator-(const Sums& other) const {
      return {weight - other.weight, weighted - other.weighted, variance - other.variance};
    }
    [[nodiscard]] double mean() const { return std::max(0.0, weighted / weight); }
  };
  struct Candidate {
    Part part;
    double gain = 0;
  };

  [[nodiscard]] Sums sums(const Part& part) const { return sums_[part.end] - sums_[part.begin]; }
  [[nodiscard]] double mean(const Part& part) const { return sums(part).mean(); }

  [[nodiscard]] bool is_large(double one, double other) const {
    return std::abs(one - other) >= test_.least_size &&
           std::max(one, other) > kLeastStepFactor * std::min(one, other);
  }

  /// The squared error that is saved by giving the part a level of its own.
  [[nodiscard]] double gain_of(const Part& part, const Part& all) const {
    const auto is_too_short = [](std::size_t points) { return points > 0 && points < kFewestPoints; };
    if (part.size() < kFewestPoints || part.size() == all.size() || is_too_short(part.begin - all.begin) ||
        is_too_short(all.end - part.end))
      return 0;
    const Sums inside = sums(part);
    const Sums outside = sums(all) - inside;
    const double difference = inside.mean() - outside.mean();
    return difference * difference * inside.weight * outside.weight / (inside.weight + outside.weight);
  }

  /// The best end and the best middle part of each scale, the best first.
  [[nodiscard]] std::vector<Candidate> candidates_in(const Part& all) const {
    const std::size_t scales = std::bit_width(all.size()) + 1;
    std::vector<Candidate> best(2 * scales);
    const auto offer = [&](const Part& part, std::size_t first) {
      Candidate& held = best[first + std::bit_width(part.size())];
      if (const double gain = gain_of(part, all); gain > held.gain) held = {part, gain};
    };
    for (std::size_t cut = all.begin + 1; cut < all.end; ++cut)
      offer(cut - all.begin < all.end - cut ? Part{all.begin, cut} : Part{cut, all.end}, 0);
    for (std::size_t size = kFewestPoints; size < all.size(); size += size / 2) {
      for (std::size_t begin = all.begin + 1; begin + size < all.end; begin += (size + 3) / 4)
        offer({begin, begin + size}, scales);
    }
    std::erase_if(best, [](const Candidate& each) { return each.gain == 0; });
    std::ranges::sort(best, std::greater(), &Candidate::gain);
    return best;
  }

  /// Middle parts are only tried at some places. This moves their ends to the best ones.
  [[nodiscard]] Part fitted(Part part, const Part& all) const {
    if (part.begin == all.begin || part.end == all.end) return part;
    const Part tried = part;
    const auto consider = [&](const Part& other) {
      if (other.begin < other.end && gain_of(other, all) > gain_of(part, all)) part = other;
    };
    const std::size_t reach = tried.size() / 2;
    for (std::size_t begin = tried.begin - std::min(reach, tried.begin - all.begin);
         begin <= tried.begin + reach; ++begin)
      consider({begin, part.end});
    for (std::size_t end = tried.end - reach; end <= std::min(tried.end + reach, all.end); ++end)
      consider({part.begin, end});
    return part;
  }

  /// The pieces that the stretch falls into, or none.
  std::vector<Part> split(const Part& all) {
    for (const Candidate& candidate : candidates_in(all)) {
      if (!is_large(mean(candidate.part), (sums(all) - sums(candidate.part)).mean())) continue;
      Part part = fitted(candidate.part, all);
      const double shorter = std::min(sums(part).weight, (sums(all) - sums(part)).weight);
      const double block = whole_periods(std::min(shorter, sums(all).weight / kFewestBlocks));
      if (!is_beyond_sampling(part, all)) continue;
      if (part.begin > all.begin) part.begin = located({all.begin, part.begin}, part, block);
      if (part.end < all.end) part.end = located(part, {part.end, all.end}, block);
      if (!is_beyond_noise(part, all, block)) continue;
      if (recurs(std::abs(mean(part) - (sums(all) - sums(part)).mean()), shorter)) {
        found_.recurs = true;
        continue;
      }
      std::vector<Part> pieces{{all.begin, part.begin}, part, {part.end, all.end}};
      std::erase_if(pieces, [](const Part& piece) { return piece.size() == 0; });
      return pieces;
    }
    for (const double blocks : {2 * kFewestBlocks, 8 * kFewestBlocks}) {
      if (const auto cut = sudden_jump(all, whole_periods(sums(all).weight / blocks)))
        return {{all.begin, *cut}, {*cut, all.end}};
    }
    return {};
  }

  /// A step on top of a wave or a drift moves the means little, but is far larger than any other difference
  /// between neighbouring blocks.
  [[nodiscard]] std::optional<std::size_t> sudden_jump(const Part& all, double block) const {
    std::size_t cut = 0;
    double largest = 0;
    each_cut(all, block, [&](const Part& before, const Part& after) {
      const double jump = std::abs(std::sqrt(mean(after)) - std::sqrt(mean(before)));
      if (std::min(before.size(), after.size()) < kFewestPoints || jump <= largest) return;
      largest = jump;
      cut = after.begin;
    });
    if (cut == 0) return std::nullopt;
    const std::vector<double> before = blocks_of({all.begin, cut}, block, true);
    const std::vector<double> after = blocks_of({cut, all.end}, block, false);
    if (std::min(before.size(), after.size()) < 2) return std::nullopt;
    const double squares = squared_differences(before) + squared_differences(after);
    const auto count = static_cast<double>(before.size() + after.size() - 2);
    const Part left = block_of({all.begin, cut}, block, true);
    const Part right = block_of({cut, all.end}, block, false);
    const bool lasts = (after[1] - before[1]) / (after[0] - before[0]) > 0.5;
    if (!lasts || !is_large(mean(left), mean(right)) || !is_beyond_sampling(right, {left.begin, right.end}) ||
        student_tail(largest / std::sqrt(squares / count), count * 2 / 3) > small_enough(right, all) ||
        recurs(std::abs(mean(right) - mean(left)), 4 * block))
      return std::nullopt;
    return located({all.begin, cut}, {cut, all.end}, block / 2);
  }

  /// Calls `use(before, after)` at each cut, with the points that fill so many seconds on each side, or half.
  template <typename Use>
  void each_cut(const Part& all, double seconds, const Use& use) const {
    Part before{all.begin, all.begin};
    Part after = before;
    for (std::size_t cut = all.begin + 1; cut < all.end; ++cut) {
      before.end = after.begin = cut;
      while (before.size() > 1 && sums({before.begin + 1, cut}).weight >= 0.999 * seconds) ++before.begin;
      while (after.end <= cut || (after.end < all.end && sums(after).weight < 0.999 * seconds)) ++after.end;
      if (std::min(sums(before).weight, sums(after).weight) >= seconds / 2) use(before, after);
    }
  }

  /// The part was picked from many, and the shorter it is, the more.
  [[nodiscard]] double small_enough(const Part& part, const Part& all) const {
    const auto places = static_cast<double>(all.size()) / static_cast<double>(part.size());
    const bool is_end = part.begin == all.begin || part.end == all.end;
    return test_.false_alarms / std::bit_width(all.size()) / (is_end ? 4 : 16 * places);
  }

  // The square root of a count has the same variance at any level.
  [[nodiscard]] bool is_beyond_sampling(const Part& part, const Part& all) const {
    const Sums inside = sums(part);
    const Sums outside = sums(all) - inside;
    const double variance =
        test_.sample_weight / 4 *
        (inside.variance / std::pow(inside.weight, 2) + outside.variance / std::pow(outside.weight, 2));
    return normal_tail((std::sqrt(inside.mean()) - std::sqrt(outside.mean())) / std::sqrt(variance)) <=
           small_enough(part, all);
  }

  /// The points at a part's start, or at its end, that come nearest to so many seconds.
  [[nodiscard]] Part block_of(const Part& part, double seconds, bool at_end) const {
    Part block = at_end ? Part{part.end - 1, part.end} : Part{part.begin, part.begin + 1};
    while (block.size() < part.size() &&
           sums(block).weight + points_[at_end ? block.begin - 1 : block.end].weight / 2 <= seconds)
      at_end ? --block.begin : ++block.end;
    return block;
  }

  /// The square roots of the means of a part's blocks, from one of its ends.
  [[nodiscard]] std::vector<double> blocks_of(Part part, double seconds, bool from_end) const {
    std::vector<double> roots;
    while (part.size() > 0 && (roots.empty() || sums(part).weight > 0.9 * seconds)) {
      const Part block = block_of(part, seconds, from_end);
      roots.push_back(std::sqrt(mean(block)));
      (from_end ? part.end : part.begin) = from_end ? block.begin : block.end;
    }
    return roots;
  }

  /// A part's mean or, if it drifts, the mean near one of its ends.
  [[nodiscard]] double level_of(const Part& part, bool at_end) const {
    const double block = whole_periods(sums(part).weight / kFewestBlocks);
    const std::vector<double> roots = blocks_of(part, block, at_end);
    if (static_cast<double>(roots.size()) < kFewestBlocks / 2) return mean(part);
    double spread = 0;
    for (const double root : roots) spread += std::pow(root - std::sqrt(mean(part)), 2);
    // In noise, neighbours differ by twice the spread. In a drift they differ by far less.
    const bool drifts = squared_differences(roots) < spread / 2;
    return drifts ? roots.front() * roots.front() : mean(part);
  }

  [[nodiscard]] bool is_beyond_noise(const Part& part, const Part& all, double block) const {
    const std::vector<double> before = blocks_of({all.begin, part.begin}, block, true);
    const std::vector<double> inside = blocks_of(part, block, before.empty());
    const std::vector<double> after = blocks_of({part.end, all.end}, block, false);
    std::vector<double> differences;  // Squared.
    double spread = 0;
    for (const std::vector<double>* roots : {&before, &inside, &after}) {
      const double level = std::reduce(roots->begin(), roots->end()) / static_cast<double>(roots->size());
      for (std::size_t index = 0; index < roots->size(); ++index) {
        spread += std::pow((*roots)[index] - level, 2);
        if (index > 0) differences.push_back(std::pow((*roots)[index] - (*roots)[index - 1], 2));
      }
    }
    if (differences.size() < kFewestPoints) return false;
    // The stretch may have other steps. So the largest differences count as only a few times the next.
    std::ranges::sort(differences, std::greater());
    if (const std::size_t others = std::min<std::size_t>(differences.size() / 6, 3); others > 0) {
      for (std::size_t index = 0; index < others; ++index)
        differences[index] = std::min(differences[index], 6 * differences[others]);
    }
    const auto count = static_cast<double>(differences.size());
    const double usual = std::sqrt(std::reduce(differences.begin(), differences.end()) / count);

    const double distance = std::sqrt(mean(part)) - std::sqrt((sums(all) - sums(part)).mean());
    const auto is_abrupt = [&](const Part& piece, bool at_end, const std::vector<double>& beside) {
      if (beside.empty()) return true;
      const double jump =
          (std::sqrt(mean(block_of(piece, block, at_end))) - beside.front()) * (distance > 0 ? 1 : -1);
      return jump >= std::max(std::abs(distance) / 2, kLeastAbruptness * usual);
    };
    if (!is_abrupt(part, false, before) || !is_abrupt(part, true, after)) return false;
    const double variance =
        std::max(usual * usual / 2, differences.size() >= kBlocksForSpread ? spread / count : 0);
    const double parts =
        1 / static_cast<double>(inside.size()) + 1 / static_cast<double>(before.size() + after.size());
    return variance == 0 ||
           student_tail(distance / std::sqrt(variance * parts), count * 2 / 3) <= small_enough(part, all);
  }

  /// Whether the whole series keeps rising and falling by about `size`, for times like `seconds` or shorter.
  [[nodiscard]] bool recurs(double size, double seconds) const {
    int rises = 0;
    int falls = 0;
    int direction = 0;
    each_cut({0, points_.size()}, whole_periods(seconds / 4), [&](const Part& before, const Part& after) {
      const double jump = mean(after) - mean(before);
      if (std::abs(jump) < kAlikePart * size || (jump > 0 ? 1 : -1) == direction) return;
      direction = jump > 0 ? 1 : -1;
      ++(jump > 0 ? rises : falls);
    });
    return std::min(rises, falls) >= kFewestRecurrences;
  }

  [[nodiscard]] double median(const Part& part) const {
    std::vector<double> rates;
    for (const Point& point : points_.subspan(part.begin, part.size())) rates.push_back(point.rate);
    const auto middle = rates.begin() + std::ssize(rates) / 2;
    std::ranges::nth_element(rates, middle);
    return *middle;
  }

  /// Where one level gives way to the next. Bursts pull at means, so rates are held between the usual ones.
  [[nodiscard]] std::size_t located(const Part& first, const Part& second, double block) const {
    const Part left = block_of(first, 2 * block, true);
    const Part right = block_of(second, 2 * block, false);
    const double from = median(left);
    const double to = median(right);
    const double step = mean(right) - mean(left);
    if ((to - from) * step < step * step / 4) return second.begin;
    std::size_t best = second.begin;
    double lowest = INFINITY;
    double sum = 0;  // Of how far each point before the cut is on the new level's side.
    for (std::size_t cut = left.begin; cut <= right.end; ++cut) {
      if (cut >= first.begin + kFewestPoints && cut + kFewestPoints <= second.end && sum < lowest) {
        lowest = sum;
        best = cut;
      }
      if (cut < right.end) sum += std::clamp((points_[cut].rate - from) / (to - from), 0.0, 1.0) - 0.5;
    }
    return best;
  }

  std::span<const Point> points_;
  StepTest test_;
  std::vector<Sums> sums_{{}};  ///< Of the points before each.
  Steps found_;
};

}  // namespace

Steps find_steps(std::span<const Point> points, const StepTest& test) {
  return StepFinder(points, test).find();
}

}  // namespace pmc::query
