// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <new>

namespace pmc::present {
namespace {

void end_deflating(z_stream* stream) {
  deflateEnd(stream);
  delete stream;
}

}  // namespace

Gzip::Gzip() : stream_(new z_stream{}, end_deflating) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  if (deflateInit2(stream_.get(), Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
}

void Gzip::pack(std::string_view bytes, int flush) {
  stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_->avail_in = static_cast<uInt>(bytes.size());
  std::array<char, 16384> buffer{};
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_->avail_out = buffer.size();
    deflate(stream_.get(), flush);
    packed_.append(buffer.data(), buffer.size() - stream_->avail_out);
  } while (stream_->avail_out == 0);
}

void Gzip::add(std::string_view bytes) {
  constexpr std::size_t kLongestPart = 1U << 30U;  // zlib counts in 32 bits.
  for (std::size_t at = 0; at < bytes.size(); at += kLongestPart)
    pack(bytes.substr(at, kLongestPart), Z_NO_FLUSH);
}

std::string Gzip::finish() {
  pack({}, Z_FINISH);
  return std::move(packed_);
}

std::string gzip(std::string_view bytes) {
  Gzip packer;
  packer.add(bytes);
  return packer.finish();
}

}  // namespace pmc::present
