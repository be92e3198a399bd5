// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/namesakes.h"

#include <algorithm>

#include "base/model/index.h"
#include "query/selection.h"

namespace pmc::query {
namespace {

/// By their place in `codes`: whether another function of the same build has the same name.
std::vector<bool> shared_names(const std::vector<const Code*>& codes) {
  std::vector<bool> shared(codes.size());
  std::vector<std::size_t> firsts;
  std::vector<std::size_t> first_of;
  Index index;
  for (std::size_t place = 0; place < codes.size(); ++place) {
    const Code& code = *codes[place];
    const std::hash<std::string> hash;
    const std::size_t at =
        index.find_or_add(mix(hash(code.name), hash(code.module->identity)), [&](std::uint32_t known) {
          const Code& other = *codes[firsts[known]];
          return other.name == code.name && other.module->identity == code.module->identity;
        });
    if (at == firsts.size()) firsts.push_back(place);
    first_of.push_back(firsts[at]);
    if (codes[firsts[at]]->start != code.start) shared[firsts[at]] = true;
  }
  for (std::size_t place = 0; place < codes.size(); ++place) shared[place] = shared[first_of[place]];
  return shared;
}

}  // namespace

bool Namesakes::matter() const {
  return std::ranges::any_of(keys_, [](const Key* key) { return names_function(*key); });
}

void Namesakes::mark(const Hit& hit, std::vector<Label>& labels) {
  const Code& code = *hit.code;
  const ModuleKind kind = code.module->kind;
  // A JIT compiles one function many times, and [idle] gathers the code of all kernels.
  if (!code.named || code.folded || kind == ModuleKind::jit || kind == ModuleKind::idle) return;
  const auto [known, added] = marks_.try_emplace({code.module, code.start, code.name}, codes_.size());
  if (added) codes_.push_back(&code);
  labels.emplace_back(known->second);
}

std::vector<std::size_t> Namesakes::settle(std::vector<std::vector<Label>>& rows) const {
  const std::vector<bool> shared = shared_names(codes_);
  std::vector<std::size_t> places;
  std::size_t kept = 0;
  Index index;
  for (std::vector<Label>& labels : rows) {
    if (labels.size() > keys_.size()) {
      const auto mark = static_cast<std::size_t>(std::get<std::int64_t>(labels.back()));
      labels.pop_back();
      const Code& code = *codes_[mark];
      if (shared[mark]) rename_function(keys_, code, name_with_start(code.name, code.start), labels);
    }
    places.push_back(
        index.find_or_add(hash_of(labels), [&](std::uint32_t known) { return rows[known] == labels; }));
    if (places.back() == kept) rows[kept++].swap(labels);
  }
  rows.resize(kept);
  return places;
}

}  // namespace pmc::query
