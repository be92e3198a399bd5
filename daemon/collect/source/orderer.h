// SPDX-License-Identifier: GPL-2.0-or-later
// Merges the rings' records into one stream in time order.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "base/model/record.h"

namespace pmc::source {

class Orderer {
 public:
  /// Gets each record, and whether it came too late for its place.
  using Visitor = std::function<void(Record&, bool late)>;

  void add(std::vector<Record> records);
  /// Passes on what is older than `limit`. Records of one time keep the order in which they came.
  void release(Nanos limit, const Visitor& visit);

 private:
  struct Key {
    Nanos time;
    Record* record;
    std::size_t batch;  ///< Counted from the first that was ever added.
  };
  struct Held {
    std::vector<Record> records;
    std::size_t waiting;
  };

  std::deque<Held> batches_;
  std::size_t first_batch_ = 0;
  std::vector<Key> keys_;  ///< Sorted, of the records that wait.
  Nanos released_ = INT64_MIN;
};

}  // namespace pmc::source
