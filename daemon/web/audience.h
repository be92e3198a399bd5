// SPDX-License-Identifier: GPL-2.0-or-later
// What the readers of the metrics have been shown, which decides what they may be shown next.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "base/model/basics.h"

namespace pmc::web {

/// Prometheus's default.
inline constexpr Nanos kUsualScrapeInterval = kMinute;

/// A reader has seen, at 0 and then in full, each counter that was born and last moved by these times.
struct Seen {
  Nanos born = INT64_MIN;
  Nanos moved = INT64_MIN;
};

/// A scraper of the endpoint tells when it reads. The readers of the file do not, so they are taken to
/// have seen what has stood there for one interval.
class Audience {
 public:
  /// The longest time between two scrapes, and whether there is a file.
  void expect(Nanos interval, bool file);

  /// Both return a time: counters that were born after it must be shown at 0. For one reader it never
  /// goes back, so no counter falls.
  Nanos scrape(const std::string& scraper, Nanos now);
  Nanos write_file(Nanos now);

  /// What everybody has seen, or has had the time to see.
  [[nodiscard]] Seen all_seen(Nanos now) const;

 private:
  struct Write {
    Nanos time = 0;
    Nanos known = 0;
  };

  /// A counter that is older is never held at 0, as its whole past would come as one burst.
  [[nodiscard]] Nanos youth() const;
  /// The interval, and some more for a scrape that is late.
  [[nodiscard]] Nanos patience() const { return interval_ + interval_ / 20; }

  Nanos interval_ = kUsualScrapeInterval;
  bool file_ = false;
  std::map<std::size_t, Seen> scrapers_;  ///< By the hash of their names.
  Nanos forgotten_ = INT64_MIN;           ///< The last scrape of any that is no longer there.
  std::deque<Write> writes_;              ///< Those that may not have been read yet.
  Seen file_seen_;
  Nanos file_known_ = INT64_MIN;
};

}  // namespace pmc::web
