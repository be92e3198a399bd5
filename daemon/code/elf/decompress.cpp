// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/elf/decompress.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <vector>

#include "code/tables/scratch.h"

namespace pmc::symbols {
namespace {

constexpr std::uint64_t kMostUnpacked = 256U << 20U;
constexpr int kWindowBits = 27;

/// What one call of a decoder did.
struct Progress {
  std::size_t consumed = 0;
  std::size_t produced = 0;
  bool failed = false;
  bool ended = false;
};

using Buffer = std::vector<std::uint8_t>;

template <typename Decode>
Bytes pump(const Bytes& packed, Decode decode) {
  Scratch result;
  Buffer in(Bytes::kPiece / 4);
  Buffer out(Bytes::kPiece);
  for (std::uint64_t at = 0;;) {
    in.resize(std::min<std::uint64_t>(in.size(), packed.size() - at));
    packed.read(at, in.data(), in.size());
    const Progress step = decode(in, out);
    const bool stalled = step.consumed == 0 && step.produced == 0 && !step.ended;
    if (step.failed || stalled) throw BadFile("has a malformed compressed section");
    result.append({reinterpret_cast<const char*>(out.data()), step.produced});
    if (result.size() > kMostUnpacked) throw BadFile("has a section that unpacks to more than 256 MiB");
    if (step.ended) return std::move(result).finish();
    at += step.consumed;
  }
}

/// zlib's and liblzma's streams have the same fields.
template <typename Stream, typename Run>
Bytes pump_stream(const Bytes& packed, Stream& stream, int more, int end, Run run) {
  return pump(packed, [&](Buffer& in, Buffer& out) {
    stream.next_in = in.data();
    stream.avail_in = in.size();
    stream.next_out = out.data();
    stream.avail_out = out.size();
    const int status = run();
    return Progress{in.size() - stream.avail_in, out.size() - stream.avail_out,
                    status != more && status != end, status == end};
  });
}

Bytes unpack_zlib(const Bytes& packed) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  return pump_stream(packed, stream, Z_OK, Z_STREAM_END, [&] { return inflate(&stream, Z_NO_FLUSH); });
}

Bytes unpack_xz(const Bytes& packed) {
  lzma_stream stream{};
  if (lzma_stream_decoder(&stream, 1U << kWindowBits, 0) != LZMA_OK) throw std::bad_alloc();
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> owner(&stream, lzma_end);
  return pump_stream(packed, stream, LZMA_OK, LZMA_STREAM_END, [&] { return lzma_code(&stream, LZMA_RUN); });
}

Bytes unpack_zstd(const Bytes& packed) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, kWindowBits);
  std::uint64_t consumed = 0;
  return pump(packed, [&](Buffer& in, Buffer& out) {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context.get(), &to, &from);
    consumed += from.pos;
    // Linkers that compress in parallel write several frames.
    return Progress{from.pos, to.pos, ZSTD_isError(status) != 0, status == 0 && consumed == packed.size()};
  });
}

}  // namespace

Bytes decompress(const Bytes& packed, Packing packing) {
  if (packing == Packing::zlib) return unpack_zlib(packed);
  return packing == Packing::zstd ? unpack_zstd(packed) : unpack_xz(packed);
}

}  // namespace pmc::symbols
