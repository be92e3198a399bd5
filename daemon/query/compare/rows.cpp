// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "query/grouping.h"

namespace pmc::query {
namespace {

/// Code gets the labels that it has on both sides.
Grouping matched_grouping(const Keys& keys, std::uint64_t bucket, const Matching& matching) {
  return {keys, bucket, [keys, &matching](const LabelInput& input, std::vector<Label>& labels) {
            const Hit& hit = input.hit;
            for (std::size_t key = 0; key < keys.size(); ++key) {
              if (keys[key]->name == "module") labels[key] = matching.module_name(*hit.module);
            }
            if (hit.code != nullptr)
              rename_function(keys, *hit.code, matching.function_name(*hit.code), labels);
          }};
}

class TableRows : public ComparedRows {
 public:
  TableRows(const Keys& keys, const Keys& wait_keys, std::uint64_t bucket, const Matching& matching) {
    parts_.push_back({matched_grouping(keys, bucket, matching)});
    if (!wait_keys.empty()) parts_.push_back({matched_grouping(wait_keys, bucket, matching)});
  }

  void begin(const SelectedRun& run) override {
    for (Part& part : parts_) part.grouping.begin(run, 0);
  }

  CallPaths::Path rows_of(const Hit& hit) override {
    ++hits_;
    rows_.clear();
    add(hit);
    for (const Caller& caller : hit.callers) {
      if (caller.wanted) add(hit.in(caller));
    }
    return {std::span(rows_).subspan(1), std::span(rows_).first(1)};
  }

  std::size_t finish(const Overview& /*base*/, const Overview& /*now*/) override {
    labels_.resize(last_hits_.size());
    for (Part& part : parts_) {
      auto number = part.numbers.begin();
      for (std::vector<Label>& labels : part.grouping.take_labels()) labels_[*number++] = std::move(labels);
    }
    return labels_.size();
  }

  void arrange(EventComparison& event, bool by_totals) override {
    for (RowChange& row : event.rows) row.labels = labels_[row.number];
    const auto size_of = [&](const RowChange& row) {
      const std::pair sizes(std::abs(row.effect()), std::abs(row.inclusive.effect()));
      return by_totals ? std::pair(sizes.second, sizes.first) : sizes;
    };
    std::ranges::sort(event.rows, [&](const RowChange& a, const RowChange& b) {
      return size_of(a) != size_of(b) ? size_of(a) > size_of(b) : a.labels < b.labels;
    });
  }

 private:
  /// The rows by one set of keys.
  struct Part {
    Grouping grouping;
    std::vector<std::uint32_t> numbers;  ///< Those of its rows among all.
  };

  void add(const Hit& hit) {
    Part& part = hit.of_waits ? parts_.back() : parts_.front();
    const std::size_t own = part.grouping.row_of(hit);
    if (own == part.numbers.size()) {
      part.numbers.push_back(last_hits_.size());
      last_hits_.push_back(0);
    }
    const std::uint32_t row = part.numbers[own];
    if (std::exchange(last_hits_[row], hits_) != hits_) rows_.push_back(row);
  }

  std::vector<Part> parts_;
  std::uint64_t hits_ = 0;
  std::vector<std::uint64_t> last_hits_;  ///< By row.
  std::vector<std::uint32_t> rows_;       ///< Of the hit at hand, its own first.
  std::vector<std::vector<Label>> labels_;
};

class TreeRows : public ComparedRows {
 public:
  TreeRows(const CallQuery& query, const Matching& matching) : query_(query), paths_(query) {
    paths_.stacks().match(matching);
  }

  void begin(const SelectedRun& run) override { run_ = &run; }

  CallPaths::Path rows_of(const Hit& hit) override {
    const auto [calling, own] = paths_.add(hit, *run_);
    return {calling.subspan(calling.empty() ? 0 : 1), own};
  }

  std::size_t finish(const Overview& base, const Overview& now) override {
    paths_.check({&base, &now});
    paths_.settle();
    return nodes_ = paths_.stacks().trie().nodes().size();
  }

  [[nodiscard]] bool hides_small_rows() const override {
    constexpr std::size_t kManyNodes = 20'000;
    return nodes_ > kManyNodes && (query_.limit == 0 ? query_.least_share > 0 : query_.limit < nodes_ / 100);
  }

  /// A branch weighs as much as the largest change in it, so that the way to that change is listed.
  void arrange(EventComparison& event, bool /*by_totals*/) override {
    const std::vector<TrieNode>& trie = paths_.stacks().trie().nodes();
    std::vector<double> weights(trie.size());
    std::vector<double> sizes(trie.size());
    std::vector<RowChange*> rows(trie.size());
    for (auto row = event.rows.rbegin(); row != event.rows.rend(); ++row) {
      const std::uint32_t node = row->number;
      rows[node] = &*row;
      weights[node] = std::max(weights[node], std::abs(row->inclusive.effect()));
      weights[trie[node].parent] = std::max(weights[trie[node].parent], weights[node]);
      sizes[node] = std::max(row->inclusive.value, row->inclusive.base_value);
      if (trie[node].parent == 0) sizes[0] += sizes[node];
    }
    const auto weight = [&](std::uint32_t node) { return weights[node]; };
    std::vector<std::uint32_t> nodes;
    for (const RowChange& row : event.rows) {
      if (sizes[row.number] >= query_.least_share * sizes[0] || paths_.leads(row.number))
        nodes.push_back(row.number);
    }
    std::ranges::stable_sort(nodes, std::greater(), weight);
    if (query_.limit != 0 && nodes.size() > query_.limit) nodes.resize(query_.limit);

    std::vector<RowChange> arranged;
    const auto take = [&](std::uint32_t node, std::vector<Label> labels) {
      arranged.push_back(std::move(*std::exchange(rows[node], nullptr)));
      arranged.back().labels = std::move(labels);
    };
    for (auto& [node, labels] : paths_.list(nodes, weight)) take(node, std::move(labels));
    event.rows_in_tree = arranged.size();
    for (std::uint32_t node = 1; node < rows.size(); ++node) {
      if (rows[node] != nullptr) take(node, paths_.names_of(node));
    }
    event.rows = std::move(arranged);
  }

 private:
  const CallQuery& query_;
  CallPaths paths_;
  const SelectedRun* run_ = nullptr;
  std::size_t nodes_ = 0;
};

}  // namespace

std::unique_ptr<ComparedRows> table_rows(const Keys& keys, const Keys& wait_keys, std::uint64_t bucket,
                                         const Matching& matching) {
  return std::make_unique<TableRows>(keys, wait_keys, bucket, matching);
}

std::unique_ptr<ComparedRows> tree_rows(const CallQuery& query, const Matching& matching) {
  return std::make_unique<TreeRows>(query, matching);
}

}  // namespace pmc::query
