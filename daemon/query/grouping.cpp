// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/grouping.h"

#include <bit>

namespace pmc::query {

Grouping::Grouping(Keys keys, std::uint64_t bucket)
    : keys_(std::move(keys)),
      by_module_(fields_of(keys_) == kModuleField),
      cache_(fields_of(keys_), bucket) {}

void Grouping::set_relabel(Relabel relabel) {
  relabel_ = std::move(relabel);
  recent_modules_ = {};
  cache_.clear();
}

std::size_t Grouping::row_by_labels(const LabelInput& input) {
  std::vector<Label> labels;
  labels.reserve(keys_.size() + (relabel_ ? 1 : 0));
  for (const Key* key : keys_) labels.push_back(label_of(*key, input));
  if (relabel_) relabel_(input.hit, labels);
  const std::size_t row =
      row_index_.find_or_add(hash_of(labels), [&](std::uint32_t known) { return rows_[known] == labels; });
  if (row == rows_.size()) rows_.push_back(std::move(labels));
  return row;
}

std::size_t Grouping::row_of(const Hit& hit) {
  const auto module = std::bit_cast<std::uintptr_t>(hit.module);
  if (const std::size_t* row = by_module_ ? recent_modules_.find(module) : nullptr) return *row;
  const std::size_t row = cache_.find(hit, [this](const LabelInput& input) { return row_by_labels(input); });
  if (by_module_) recent_modules_.keep(module, row);
  return row;
}

std::vector<std::vector<Label>> Grouping::take_labels() {
  cache_.clear();
  return std::move(rows_);
}

}  // namespace pmc::query
