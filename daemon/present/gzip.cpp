// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <cstdint>

#include "base/model/error.h"

namespace pmc::present {

std::string gzip(std::string_view bytes) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  if (bytes.size() > INT32_MAX) throw Error("the export is over 2 GiB", "narrow the range, or give --limit");
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  // With this much room, one call packs everything.
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace pmc::present
