// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/audience.h"

#include <algorithm>

namespace pmc::web {
namespace {

constexpr std::size_t kMostScrapers = 256;
/// Prometheus takes a series for gone after this long without a sample.
constexpr Nanos kLookback = 5 * kMinute;

}  // namespace

void Audience::expect(Nanos interval, bool file) {
  interval_ = interval;
  file_ = file;
}

Nanos Audience::youth() const {
  return std::max(kLookback, 2 * patience());
}

Nanos Audience::scrape(const std::string& scraper, Nanos now) {
  Seen& seen =
      scrapers_.try_emplace(std::hash<std::string>()(scraper), Seen{forgotten_, forgotten_}).first->second;
  const Nanos known = std::max(seen.moved, now - youth());
  seen = {known, now};
  if (scrapers_.size() > kMostScrapers) {
    const auto stalest =
        std::ranges::min_element(scrapers_, {}, [](const auto& each) { return each.second.moved; });
    forgotten_ = stalest->second.moved;
    scrapers_.erase(stalest);
  }
  return known;
}

Nanos Audience::write_file(Nanos now) {
  for (; !writes_.empty() && writes_.front().time <= now - patience(); writes_.pop_front()) {
    file_seen_ = {writes_.front().known, writes_.front().time};
  }
  file_known_ = std::max({file_known_, file_seen_.moved, now - youth()});
  writes_.push_back({now, file_known_});
  return file_known_;
}

Seen Audience::all_seen(Nanos now) const {
  Seen all = file_ ? file_seen_ : Seen{now, now};
  // One that has missed its turn, such as a person with curl, is not waited for.
  for (const auto& [name, seen] : scrapers_) {
    if (seen.moved < now - patience()) continue;
    all = {std::min(all.born, seen.born), std::min(all.moved, seen.moved)};
  }
  return all;
}

}  // namespace pmc::web
