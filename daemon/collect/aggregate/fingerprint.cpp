// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/aggregate/fingerprint.h"

#include <xxhash.h>

#include <algorithm>
#include <random>

namespace pmc::aggregate {

Fingerprint fingerprint_of(std::span<const std::uint64_t> words) {
  static const auto secret = [] {
    std::array<unsigned, XXH3_SECRET_SIZE_MIN / sizeof(unsigned)> random{};
    std::random_device device;
    std::ranges::generate(random, std::ref(device));
    return random;
  }();
  const XXH128_hash_t hash =
      XXH3_128bits_withSecret(words.data(), words.size_bytes(), secret.data(), sizeof secret);
  return {hash.low64, hash.high64};
}

}  // namespace pmc::aggregate
