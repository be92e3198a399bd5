// SPDX-License-Identifier: GPL-2.0-or-later
// The input is a ring's contents, read as perf's and as the module's.
#include "collect/source/kmod_decode.h"
#include "collect/source/perf_decode.h"
#include "collect/source/perf_ring.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace source = pmc::source;
  std::vector<std::byte> ring(1024);
  const std::size_t used = std::min(size, ring.size());
  const std::size_t tail = ring.size() - 64;
  for (std::size_t i = 0; i < used; ++i) ring[(tail + i) % ring.size()] = std::byte{data[i]};

  std::vector<std::byte> scratch;
  source::visit_perf_records(ring, tail, tail + used, scratch,
                             [](const perf_event_header& header, pmc::ByteSpan body) {
                               pmc::ByteCursor fields(body);
                               perf_event_attr attributes{};
                               attributes.sample_type = fields.take<std::uint32_t>();
                               attributes.read_format = fields.take<std::uint8_t>();
                               source::decode_sideband(header, body);
                               source::decode_perf_sample(header, fields, attributes);
                             });
  std::vector<pmc::Record> records;
  source::KmodDecoder(3).decode(ring, tail, tail + used, records);
  return 0;
}
