// SPDX-License-Identifier: GPL-2.0-or-later
#include <pmcsample/abi.h>

#include <cstring>
#include <numeric>
#include <random>

#include "collect/source/device.h"
#include "collect/source/kmod_decode.h"
#include "collect/source/perf_attributes.h"
#include "collect/source/perf_decode.h"
#include "collect/source/perf_ring.h"
#include "unit/catch.h"
#include "unit/collect/packed.h"

namespace pmc::source {

TEST_CASE("perf records come out whole wherever the ring wraps") {
  std::mt19937 random(2);  // NOLINT(cert-msc*)
  std::vector<std::byte> ring(256);
  std::vector<std::byte> scratch;
  std::uint64_t head = 0;
  for (std::uint32_t round = 0; round < 500; ++round) {
    std::vector<std::byte> body(8 * (random() % 20));
    for (std::byte& byte : body) byte = static_cast<std::byte>(random());
    std::vector<std::byte> record =
        packed(perf_event_header{round, 0, static_cast<std::uint16_t>(8 + body.size())});
    record.insert(record.end(), body.begin(), body.end());
    const std::uint64_t tail = head;
    for (const std::byte byte : record) ring[head++ % ring.size()] = byte;

    int seen = 0;
    visit_perf_records(ring, tail, head, scratch, [&](const perf_event_header& header, ByteSpan got) {
      seen += header.type == round && std::equal(got.begin(), got.end(), body.begin(), body.end()) ? 1 : 100;
    });
    REQUIRE(seen == 1);
  }
}

TEST_CASE("a fork's fields are in the kernel's order") {
  const auto body = packed(std::array<std::uint32_t, 4>{10, 20, 11, 21}, 0ULL, 20U, 21U, 999ULL);
  const Fork fork = std::get<Fork>(decode_sideband({PERF_RECORD_FORK, 0, 0}, body).value());
  CHECK(std::tuple(fork.time, fork.pid, fork.tid, fork.parent_pid, fork.parent_tid) ==
        std::tuple(999, 10U, 11U, 20U, 21U));
  CHECK_FALSE(decode_sideband({PERF_RECORD_FORK, 0, 0}, ByteSpan(body).first(24)));
}

TEST_CASE("the module's samples are read past padding and sections of later versions") {
  pmcs_sample raw{.header = {sizeof raw + 16 + 24, PMCS_RECORD_SAMPLE, sizeof raw},
                  .weight = 7,
                  .event = 1,
                  .mode = PMCS_MODE_KERNEL,
                  .context = PMCS_CONTEXT_IDLE};
  const auto with_total = [&](std::uint64_t total) {
    return std::tuple(raw, pmcs_section{16, 999}, ~0ULL, pmcs_values{{24, PMCS_SECTION_VALUES}, 0b10}, total);
  };
  std::vector<std::byte> ring = packed(pmcs_record{8, PMCS_RECORD_PADDING});
  for (const std::uint64_t total : {100, 130}) {
    const auto record =
        std::apply([](const auto&... fields) { return packed(fields...); }, with_total(total));
    ring.insert(ring.end(), record.begin(), record.end());
  }
  const std::size_t head = ring.size();
  ring.resize(512);

  std::vector<Record> records;
  KmodDecoder(2).decode(ring, 0, head, records);
  REQUIRE(records.size() == 2);
  const Sample& second = std::get<Sample>(records[1]);
  CHECK(second.counters == std::vector<std::uint64_t>{0, 30});
  CHECK(std::tuple(second.weight, second.mode, second.context) ==
        std::tuple(7U, Mode::kernel, Context::idle));
}

TEST_CASE("a module of another ABI is refused with its remedy") {
  CHECK_NOTHROW(check_version({.major = PMCS_ABI_MAJOR, .minor = PMCS_ABI_MINOR + 1}));
  const std::string line = message_of<DeviceError>([] { check_version({.major = 9, .minor = 3}); });
  CHECK(line.find("ABI 9.3") < line.find("; rmmod pmcsample"));
  CHECK(line.find("; rmmod pmcsample") != std::string::npos);
}

TEST_CASE("frequencies move to a prime") {
  CHECK(nearest_prime(1000) == 997);
  CHECK(nearest_prime(100) == 101);
  CHECK(nearest_prime(10000) == 10007);
  CHECK(nearest_prime(997) == 997);
  CHECK(nearest_prime(1) == 1);
}

}  // namespace pmc::source
