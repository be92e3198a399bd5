// SPDX-License-Identifier: GPL-2.0-or-later
// The bytes of a jitdump, whose functions are 16 bytes long.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pmc {

inline std::string words(const std::vector<std::uint64_t>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof values[0]};
}

inline std::string dump_header() {
  return words({0x1'4A695444, 40, 0, 0, 0});
}

inline std::string dump_load(std::uint64_t start, const std::string& name, std::uint64_t time) {
  return words({(56 + name.size() + 1) << 32U, time, 0, start, start, 0x10, 0}) + name + '\0';
}

inline std::string dump_move(std::uint64_t from, std::uint64_t to, std::uint64_t time) {
  return words({64ULL << 32U | 1U, time, 0, to, from, to, 0x10, 0});
}

}  // namespace pmc
