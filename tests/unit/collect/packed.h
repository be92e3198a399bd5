// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <span>
#include <vector>

/// The fields' bytes, one after the other.
template <typename... Fields>
std::vector<std::byte> packed(const Fields&... fields) {
  std::vector<std::byte> bytes;
  const auto append = [&](const auto& field) {
    const auto own = std::as_bytes(std::span(&field, 1));
    bytes.insert(bytes.end(), own.begin(), own.end());
  };
  (append(fields), ...);
  return bytes;
}
