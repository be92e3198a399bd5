// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/kept_table.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/byte_cursor.h"
#include "base/model/error.h"
#include "code/table_requests.h"
#include "code/worker/worker_process.h"

namespace pmc::code {
namespace {

struct PackedTable {
  std::vector<std::uint32_t> words;
  unwind::CallSites calls;
};
PMC_MESSAGE(PackedTable, words, calls)

}  // namespace

std::uint64_t table_recipe(std::string_view sources) {
  // After an upgrade on disk, workers of the old program may still be running.
  static const struct stat program = [] {
    struct stat found {};
    stat(find_symbolizer().c_str(), &found);
    return found;
  }();
  const std::string all = fmt::format("{} {} {}", program.st_size, program.st_mtime, sources);
  return XXH3_64bits(all.data(), all.size()) | 1U;
}

// The table is followed by its checksum, for which the recipe is the seed.
std::string pack_table(const unwind::Table& table, std::uint64_t recipe) {
  std::string bytes = encode(table.words(), table.calls()).bytes;
  const std::uint64_t checksum = XXH3_64bits_withSeed(bytes.data(), bytes.size(), recipe);
  return std::move(bytes.append(reinterpret_cast<const char*>(&checksum), sizeof checksum));
}

std::optional<unwind::Table> unpack_table(std::string bytes, std::uint64_t recipe) try {
  ByteCursor cursor(bytes);
  const std::string_view body = cursor.take_text(bytes.size() - sizeof recipe);
  if (cursor.take<std::uint64_t>() != XXH3_64bits_withSeed(body.data(), body.size(), recipe))
    return std::nullopt;
  bytes.resize(body.size());
  std::optional<PackedTable> packed = decode<PackedTable>({std::move(bytes)}, 2 * body.size());
  if (!packed) return std::nullopt;
  return unwind::Table(std::move(packed->words), std::move(packed->calls));
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace pmc::code
