// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/fair_share.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/model/index.h"

namespace pmc::store {
namespace {

constexpr std::uint64_t kLeastShares = 8;
constexpr std::uint64_t kMostShares = 256;
constexpr std::uint64_t kLeastClaimsInShare = 64;

struct Shares {
  std::vector<std::uint32_t> of_claim;
  std::vector<std::uint64_t> costs;  ///< By share.
};

/// Gives the owners with most samples a share each, and the last share to all others.
Shares assign_shares(std::span<const Claim> claims, std::size_t count) {
  Shares shares{{}, std::vector<std::uint64_t>(count)};
  shares.of_claim.reserve(claims.size());
  std::vector<Claim> owners;
  Index index;
  std::uint32_t at = 0;
  for (const Claim& claim : claims) {
    if (owners.empty() || owners[at].owner != claim.owner) {
      at = index.find_or_add(mix(0, claim.owner),
                             [&](std::uint32_t known) { return owners[known].owner == claim.owner; });
      if (at == owners.size()) owners.push_back({claim.owner});
    }
    owners[at].samples += claim.samples;
    shares.of_claim.push_back(at);
  }
  std::vector<std::uint32_t> order(owners.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::uint32_t owner) { return owners[owner].samples; });
  std::vector<std::uint32_t> of_owner(owners.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank) of_owner[order[rank]] = std::min(rank, count - 1);
  for (std::size_t claim = 0; claim < claims.size(); ++claim) {
    shares.of_claim[claim] = of_owner[shares.of_claim[claim]];
    shares.costs[shares.of_claim[claim]] += claims[claim].cost;
  }
  return shares;
}

/// The highest bound on each cost at which they all fit into the room together.
std::uint64_t share_size(std::vector<std::uint64_t> costs, std::uint64_t room) {
  std::ranges::sort(costs);
  for (std::size_t share = 0; share < costs.size(); ++share) {
    const std::uint64_t equal = room / (costs.size() - share);
    if (costs[share] > equal) return equal;
    room -= costs[share];
  }
  return UINT64_MAX;
}

/// Where the claims of one share stop fitting.
struct Cutoff {
  std::uint64_t samples = 0;        ///< Claims with more stay,
  std::uint64_t left = UINT64_MAX;  ///< and those with as many get this much room.
};

using CostsBySamples = std::map<std::uint64_t, std::uint64_t, std::greater<>>;

Cutoff cutoff_of(const CostsBySamples& costs, std::uint64_t size, bool filled) {
  for (const auto& [samples, cost] : costs) {
    if (cost > size) return {samples, filled ? size : 0};
    size -= cost;
  }
  return {};
}

}  // namespace

std::uint64_t cost_of(std::span<const Claim> claims) {
  std::uint64_t cost = 0;
  for (const Claim& claim : claims) cost += claim.cost;
  return cost;
}

std::vector<bool> keep_fairly(std::span<const Claim> claims, Room room, double part) {
  std::vector<bool> kept(claims.size(), true);
  const std::uint64_t cost = cost_of(claims);
  if (cost <= room.size) return kept;
  const std::uint64_t fitting = room.size * claims.size() / cost;
  const Shares shares = assign_shares(
      claims, std::clamp<std::uint64_t>(fitting / kLeastClaimsInShare, kLeastShares, kMostShares));
  const std::uint64_t size = share_size(shares.costs, room.size);

  std::vector<CostsBySamples> costs(shares.costs.size());
  for (std::size_t claim = 0; claim < claims.size(); ++claim) {
    const std::uint32_t share = shares.of_claim[claim];
    if (shares.costs[share] > size) costs[share][claims[claim].samples] += claims[claim].cost;
  }
  const auto allowed = static_cast<std::uint64_t>(static_cast<double>(size) * part);
  std::vector<Cutoff> cutoffs;
  cutoffs.reserve(costs.size());
  for (const CostsBySamples& each : costs) cutoffs.push_back(cutoff_of(each, allowed, room.filled));

  for (std::size_t index = 0; index < claims.size(); ++index) {
    const Claim& claim = claims[index];
    auto& [samples, left] = cutoffs[shares.of_claim[index]];
    if (claim.samples > samples) continue;
    kept[index] = claim.samples == samples && left > 0 && claim.cost <= left;
    if (claim.samples == samples) left = kept[index] ? left - claim.cost : 0;
  }
  return kept;
}

}  // namespace pmc::store
