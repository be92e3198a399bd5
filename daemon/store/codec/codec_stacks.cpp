// SPDX-License-Identifier: GPL-2.0-or-later
// The stack tree is written depth first. A call site leads to few others, so a node is coded as
// "the Nth site that has followed its parent's site", and only a new pair is spelled out.
#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "store/codec/codec.h"

namespace pmc::store {
namespace {

enum StackColumn : std::uint8_t {
  kSiteFunctions,
  kSiteOffsets,
  kChildCounts,
  kFollowers,
  kNewFollowers,
  kRowStacksLow,
  kRowStacksHigh,
  kOperationStacks,
  kStackColumns
};

using Indices = std::vector<std::uint32_t>;

/// For each site, and then each root, the sites that have followed it, the latest first.
class Followers {
 public:
  explicit Followers(std::size_t sites) : sites_(sites), lists_(sites + kStackRoots) {}

  [[nodiscard]] std::size_t of_root(std::uint32_t root) const { return sites_ + root; }

  void put(std::span<Column> columns, std::size_t after, std::uint32_t site) {
    Indices& list = lists_[after];
    const auto place = static_cast<std::size_t>(std::ranges::find(list, site) - list.begin());
    if (place == list.size()) {
      columns[kFollowers].put(0);
      columns[kNewFollowers].put_signed(std::uint64_t{site} - neighbour(after));
    } else {
      columns[kFollowers].put(place + 1);
    }
    promote(list, place, site);
  }

  std::uint32_t get(ColumnReader& followers, ColumnReader& new_followers, std::size_t after) {
    Indices& list = lists_[after];
    const std::uint64_t code = followers.get();
    const std::size_t place = code == 0 ? list.size() : checked_index(code - 1, list.size());
    const std::uint32_t site =
        code == 0 ? checked_index(neighbour(after) + new_followers.get_signed(), sites_) : list[place];
    promote(list, place, site);
    return site;
  }

 private:
  static constexpr std::size_t kLongestList = 126;

  /// A call site's followers lie in the function that it calls, and so near one another.
  [[nodiscard]] std::uint64_t neighbour(std::size_t after) const {
    return lists_[after].empty() ? after : lists_[after].front();
  }

  static void promote(Indices& list, std::size_t place, std::uint32_t site) {
    if (place < list.size()) {
      list.erase(list.begin() + static_cast<std::ptrdiff_t>(place));
    } else if (list.size() == kLongestList) {
      list.pop_back();
    }
    list.insert(list.begin(), site);
  }

  std::size_t sites_;
  std::vector<Indices> lists_;
};

Indices counting_up(std::size_t size) {
  Indices indices(size);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

Indices inverted(const Indices& order) {
  Indices places(order.size());
  for (std::uint32_t place = 0; place < order.size(); ++place) places[order[place]] = place;
  return places;
}

/// The nodes after the roots in the order of a field, and otherwise as they are. `starts` gets where the
/// nodes of each value, which is below `values`, begin.
Indices nodes_by(const std::vector<TrieNode>& nodes, std::uint32_t TrieNode::*field, std::size_t values,
                 Indices& starts) {
  starts.assign(values + 2, 0);
  for (std::size_t node = kStackRoots; node < nodes.size(); ++node) ++starts[nodes[node].*field + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Indices order(nodes.size() - kStackRoots);
  for (std::uint32_t node = kStackRoots; node < nodes.size(); ++node)
    order[starts[nodes[node].*field + 1]++] = node;
  return order;
}

/// The rows of a group share their callers' sites, so in this order their stacks lie close.
Indices nodes_by_site(const std::vector<TrieNode>& nodes, std::size_t sites) {
  Indices starts;
  Indices order = nodes_by(nodes, &TrieNode::frame, sites, starts);
  order.insert(order.begin(), {kWholeRoot, kTruncatedRoot});
  return order;
}

/// Writes the sites in order, and returns each one's place in that order.
Indices put_sites(std::span<Column> columns, const std::vector<Site>& sites) {
  Indices order = counting_up(sites.size());
  std::ranges::sort(order, [&](std::uint32_t a, std::uint32_t b) { return sites[a] < sites[b]; });
  Site last;
  for (const std::uint32_t index : order) {
    const Site& site = sites[index];
    columns[kSiteFunctions].put(site.function - last.function);
    columns[kSiteOffsets].put(site.offset - (site.function == last.function ? last.offset : 0));
    last = site;
  }
  return inverted(order);
}

std::vector<Site> get_sites(const Section& section) {
  std::vector<Site> sites;
  ColumnReader offsets = section.column(kSiteOffsets);
  Site site;
  for (ColumnReader functions = section.column(kSiteFunctions); !functions.at_end();) {
    const Id step = functions.get32();
    site = {site.function + step, (step == 0 ? site.offset : 0) + offsets.get()};
    sites.push_back(site);
  }
  return sites;
}

/// Writes the tree, and returns each node's place among nodes_by_site() of the decoded tree.
Indices put_tree(std::span<Column> columns, const std::vector<TrieNode>& nodes, const Indices& site_places) {
  Indices starts;
  const Indices by_parent = nodes_by(nodes, &TrieNode::parent, nodes.size(), starts);

  Followers followers(site_places.size());
  std::vector<TrieNode> decoded(kStackRoots);
  decoded.reserve(nodes.size());
  Indices renumbered = counting_up(nodes.size());
  for (Indices pending{kTruncatedRoot, kWholeRoot}; !pending.empty();) {
    const std::uint32_t node = pending.back();
    pending.pop_back();
    const auto children = std::span(by_parent).subspan(starts[node], starts[node + 1] - starts[node]);
    columns[kChildCounts].put(children.size());
    const std::size_t after = node < kStackRoots ? followers.of_root(node) : site_places[nodes[node].frame];
    for (const std::uint32_t child : children) {
      followers.put(columns, after, site_places[nodes[child].frame]);
      renumbered[child] = static_cast<std::uint32_t>(decoded.size());
      decoded.push_back({renumbered[node], site_places[nodes[child].frame]});
      pending.push_back(child);
    }
  }
  const Indices places = inverted(nodes_by_site(decoded, site_places.size()));
  for (std::uint32_t& node : renumbered) node = places[node];
  return renumbered;
}

std::vector<TrieNode> get_tree(const Section& section, std::size_t sites) {
  ColumnReader counts = section.column(kChildCounts);
  ColumnReader known = section.column(kFollowers);
  ColumnReader fresh = section.column(kNewFollowers);
  Followers followers(sites);
  std::vector<TrieNode> nodes(kStackRoots);
  nodes.reserve(kStackRoots + known.left());  // Each node takes a byte there.
  for (Indices pending{kTruncatedRoot, kWholeRoot}; !pending.empty();) {
    const std::uint32_t node = pending.back();
    pending.pop_back();
    const std::size_t after = node < kStackRoots ? followers.of_root(node) : nodes[node].frame;
    for (std::uint64_t left = counts.get(); left > 0; --left) {
      pending.push_back(static_cast<std::uint32_t>(nodes.size()));
      nodes.push_back({node, followers.get(known, fresh, after)});
    }
  }
  return nodes;
}

}  // namespace

void encode_stacks(std::string& blob, const Detail& detail) {
  std::array<Column, kStackColumns> columns;
  const Indices places = put_tree(columns, detail.stacks.nodes, put_sites(columns, detail.stacks.sites));
  std::uint64_t last = 0;
  for (const Row& row : detail.rows) {
    const std::uint64_t place = row.stack == kNoStack ? 0 : places[row.stack] + 1;
    // The low seven bits are noise, and the rest is mostly 0: they pack better apart.
    const std::uint64_t step = place - std::exchange(last, place) + 64;
    columns[kRowStacksLow].put(step % 128);
    columns[kRowStacksHigh].put_signed(static_cast<std::uint64_t>(static_cast<std::int64_t>(step) >> 7));
  }
  const bool of_operations = std::ranges::any_of(
      detail.operations, [](const StoredOperation& operation) { return operation.key.stack != kNoStack; });
  last = 0;
  for (const auto& [key, amount, latency] : detail.operations) {
    const std::uint64_t place = key.stack == kNoStack ? 0 : places[key.stack] + 1;
    if (of_operations) columns[kOperationStacks].put_signed(place - std::exchange(last, place));
  }
  add_section(blob, Tag::stacks, std::span(columns).first(of_operations ? kStackColumns : kOperationStacks));
}

void decode_stacks(std::string_view blob, Detail& detail) {
  const Section section(blob, Tag::stacks);
  if (!section.found()) return;
  if (detail.rows.empty()) throw_damaged("the rows that have the stacks are missing");
  detail.stacks.sites = get_sites(section);
  detail.stacks.nodes = get_tree(section, detail.stacks.sites.size());
  const Indices order = nodes_by_site(detail.stacks.nodes, detail.stacks.sites.size());
  ColumnReader low = section.column(kRowStacksLow);
  ColumnReader high = section.column(kRowStacksHigh);
  std::uint64_t place = 0;
  for (Row& row : detail.rows) {
    place += high.get_signed() * 128 + low.get() - 64;
    row.stack = place == 0 ? kNoStack : order[checked_index(place - 1, order.size())];
  }
  ColumnReader of_operations = section.column(kOperationStacks);
  if (of_operations.at_end()) return;
  place = 0;
  for (StoredOperation& operation : detail.operations) {
    place += of_operations.get_signed();
    operation.key.stack = place == 0 ? kNoStack : order[checked_index(place - 1, order.size())];
  }
}

}  // namespace pmc::store
