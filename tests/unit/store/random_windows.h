// SPDX-License-Identifier: GPL-2.0-or-later
// Seeded windows in which every key varies.
#pragma once

#include <random>

#include "unit/store/made_up.h"

namespace made_up {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t below(std::uint64_t limit) { return engine_() % limit; }
  /// Low numbers are the common ones.
  std::string name(const char* stem, std::uint64_t limit) {
    return stem + std::to_string(below(below(limit) + 1));
  }

  std::vector<Samples> samples(std::size_t rows, std::uint64_t functions, bool stacks) {
    std::vector<Samples> all(rows);
    for (Samples& samples : all) {
      samples.function = name(below(8) == 0 ? "?f" : "f", functions);
      samples.count = below(4) == 0 ? 1 + below(50) : 1;
      samples.weight = 2'700'000 + below(600'000);
      samples.module = name("lib", 3);
      samples.offset = below(4) * 100;
      samples.process = name("process", 2);
      samples.container = name("container", 2);
      samples.pid = 100 + below(5);
      samples.cpu = below(4);
      samples.mode = below(5) == 0 ? Mode::kernel : Mode::user;
      for (std::uint64_t depth = stacks ? below(6) : 0; depth > 0; --depth)
        samples.callers.push_back(name("g", 6));
      if (stacks && below(10) == 0) samples.callers.emplace_back("...");
    }
    return all;
  }

 private:
  std::mt19937_64 engine_;
};

inline std::string stack_of(const Samples& samples) {
  std::string stack = samples.function;
  for (const std::string& caller : samples.callers) stack.insert(0, caller + ";");
  return stack;
}

}  // namespace made_up
