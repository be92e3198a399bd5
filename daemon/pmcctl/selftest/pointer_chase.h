// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace pmc::selftest {

/// 1 MiB of cache lines in one random cycle: too large for any level 1 cache, and hard to prefetch.
class PointerChase {
 public:
  static constexpr std::size_t kLines = 16384;
  static constexpr std::size_t kHops = 16 * kLines;

  PointerChase() : lines_(kLines) {
    for (Line& line : lines_) line.next = &line;
    std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same work on every machine
    for (std::size_t i = kLines - 1; i > 0; --i) std::swap(lines_[i].next, lines_[random() % i].next);
  }

  void walk() const {
    const Line* line = lines_.data();
    for (std::size_t hop = 0; hop < kHops; ++hop) {
      line = line->next;
      asm volatile("" : "+r"(line));
    }
  }

  [[nodiscard]] bool holds(std::uint64_t address) const {
    return address - reinterpret_cast<std::uintptr_t>(lines_.data()) < kLines * sizeof(Line);
  }

 private:
  struct alignas(64) Line {
    const Line* next = nullptr;
  };
  std::vector<Line> lines_;
};

}  // namespace pmc::selftest
