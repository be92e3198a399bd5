// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/elf/decompress.h"

#include <fmt/core.h>
#include <lzma.h>
#include <zstd.h>

#include <algorithm>

namespace pmc::symbols {
namespace {

constexpr const char* kMalformedPacking = "has a malformed compressed section";

}  // namespace

void check_unpacked_size(std::uint64_t size, std::uint64_t most) {
  if (size > most) throw BadFile(fmt::format("has a section that unpacks to more than {} MiB", most >> 20U));
}

void check_packing_ratio(std::uint64_t unpacked, std::uint64_t packed, std::uint64_t most_ratio) {
  constexpr std::uint64_t kFree = 1U << 20U;
  if (unpacked > kFree && (unpacked - kFree) / most_ratio > packed)
    throw BadFile(fmt::format("has a section that unpacks to more than {} times its size", most_ratio));
}

std::uint64_t count_nonzero(std::string_view packed) {
  return packed.size() - std::ranges::count(packed, '\0');
}

std::string unpack_zstd(std::string_view packed, std::uint64_t size) {
  std::string contents(size, '\0');
  if (ZSTD_decompress(contents.data(), size, packed.data(), packed.size()) != size)
    throw BadFile(kMalformedPacking);
  return contents;
}

Bytes unpack_xz(const Bytes& packed, const WorkFile& work_file) {
  constexpr std::uint64_t kMostUnpacked = 256U << 20U;
  constexpr std::uint64_t kMostDecoderMemory = 65U << 20U;  // As xz -9 needs.
  lzma_stream stream{};
  if (lzma_stream_decoder(&stream, kMostDecoderMemory, 0) != LZMA_OK) throw std::bad_alloc();
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> owner(&stream, lzma_end);
  Scratch result(work_file);
  std::string in;
  std::string out(Bytes::kPiece, '\0');
  std::uint64_t nonzero = 0;
  for (lzma_ret status = LZMA_OK; status != LZMA_STREAM_END;) {
    if (stream.avail_in == 0) {
      in = packed.text(stream.total_in, std::min(Bytes::kPiece, packed.size() - stream.total_in));
      nonzero += count_nonzero(in);
      stream.next_in = reinterpret_cast<const std::uint8_t*>(in.data());
      stream.avail_in = in.size();
    }
    stream.next_out = reinterpret_cast<std::uint8_t*>(out.data());
    stream.avail_out = out.size();
    status = lzma_code(&stream, LZMA_RUN);
    if (status != LZMA_OK && status != LZMA_STREAM_END) throw BadFile(kMalformedPacking);
    check_unpacked_size(stream.total_out, kMostUnpacked);
    check_packing_ratio(stream.total_out, nonzero, kMostPackingRatio);
    result.append(std::string_view(out).substr(0, out.size() - stream.avail_out));
  }
  return std::move(result).finish();
}

}  // namespace pmc::symbols
