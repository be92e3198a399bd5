// SPDX-License-Identifier: GPL-2.0-or-later
#include <pmcsample/marker.h>
#include <sys/stat.h>

#include <filesystem>
#include <future>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "collect/markers/datagram.h"
#include "collect/markers/receipts.h"
#include "collect/markers/receiver.h"
#include "collect/markers/sender.h"
#include "unit/catch.h"

using namespace pmc;
using namespace pmc::markers;

namespace {

/// Points this process's markers at a receiver.
struct Aimed {
  explicit Aimed(const Receiver& receiver) : entry(receiver.environment()) {
    putenv(entry.data());
  }  // NOLINT(concurrency-mt-unsafe)
  Aimed(const Aimed&) = delete;
  Aimed& operator=(const Aimed&) = delete;
  ~Aimed() { unsetenv("PMCSAMPLE_DIR"); }  // NOLINT(concurrency-mt-unsafe)
  [[nodiscard]] std::string dir() const { return entry.substr(entry.find('=') + 1); }
  std::string entry;
};

std::string datagram_of(pmcsample_marker_header header, const std::string& rest) {
  header.magic = PMCSAMPLE_MARKER_MAGIC;
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + rest;
}

std::size_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

}  // namespace

TEST_CASE("markers arrive with their values, senders and times") {
  Receiver receiver;
  const Aimed aimed(receiver);
  const Nanos before = os::monotonic_now();
  pmcsample_mark("plain");
  pmcsample_mark_int("number", INT64_MIN);
  pmcsample_mark_string("text", std::string(300, 'x').c_str());
  pmcsample_mark_string("null", nullptr);
  const Nanos sent = os::monotonic_now();
  usleep(50'000);

  const Delivery delivery = receiver.drain();
  REQUIRE(delivery.arrivals.size() == 4);
  CHECK(delivery.dropped == 0);
  const Marker& plain = delivery.arrivals[0].marker;
  CHECK((plain.name == "plain" && plain.value.index() == 0 && plain.trusted));
  CHECK((plain.pid == static_cast<std::uint32_t>(getpid()) && plain.uid == getuid()));
  CHECK(std::get<std::int64_t>(delivery.arrivals[1].marker.value) == INT64_MIN);
  CHECK(std::get<std::string>(delivery.arrivals[2].marker.value) == std::string(256, 'x'));
  CHECK(std::get<std::string>(delivery.arrivals[3].marker.value).empty());
  CHECK(delivery.arrivals[0].time >= before - 20 * kMillisecond);
  CHECK(delivery.arrivals[3].time <= sent + 20 * kMillisecond);
}

TEST_CASE("a marker never fails its caller, and those that are lost are counted") {
  std::optional<Receiver> receiver(std::in_place);
  const Aimed aimed(*receiver);
  const std::size_t descriptors = open_descriptors();
  constexpr int kFlood = 20'000;
  errno = EDOM;
  for (int i = 0; i < kFlood; ++i) pmcsample_mark("flood");
  CHECK(errno == EDOM);
  CHECK(open_descriptors() == descriptors);

  std::uint64_t accounted = 0;
  const auto drain_all = [&] {
    for (Delivery got = receiver->drain(); !got.arrivals.empty() || got.dropped != 0;
         got = receiver->drain()) {
      accounted += got.arrivals.size() + got.dropped;
    }
  };
  drain_all();
  pmcsample_mark("tells of the lost");
  pmcsample_mark(nullptr);
  pmcsample_mark(std::string(65, 'n').c_str());
  drain_all();
  CHECK(accounted == kFlood + 3);

  receiver.reset();
  CHECK_FALSE(std::filesystem::exists(aimed.dir()));
  errno = EDOM;
  pmcsample_mark("nobody listens");
  CHECK(errno == EDOM);
  CHECK(message_of<Error>([&] {
          send_marker(aimed.dir(), {.name = "x"});
        }).starts_with("no pmcd is running for /"));
}

TEST_CASE("a store's socket works under a long path, and replaces a stale one") {
  const Receiver scratch;
  const std::string top = Aimed(scratch).dir() + "/" + std::string(200, 'a');
  const std::string dir = top + "/" + std::string(200, 'b');
  std::filesystem::create_directories(dir);
  REQUIRE(mknod((dir + "/markers.sock").c_str(), S_IFSOCK, 0) == 0);
  {
    Receiver receiver(dir);
    const Aimed aimed(receiver);
    pmcsample_mark("far");
    CHECK(receiver.drain().arrivals.size() == 1);
    CHECK(std::filesystem::status(dir + "/markers.sock").permissions() == std::filesystem::perms(0666));
  }
  CHECK(std::filesystem::is_empty(dir + "/markers"));
  CHECK(std::distance(std::filesystem::directory_iterator(dir), {}) == 1);
  std::filesystem::remove_all(top);
}

TEST_CASE("a waiting sender goes on only after its marker was observed") {
  Receiver receiver;
  const Aimed aimed(receiver);
  auto sender = std::async(std::launch::async, [&] { send_marker(aimed.dir(), {.name = "held"}); });
  pollfd readable{receiver.fd(), POLLIN, 0};
  REQUIRE(poll(&readable, 1, 60'000) == 1);
  bool held = false;
  receiver.drain([&](const Marker&) {
    held = sender.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout;
  });
  CHECK(held);
  CHECK_NOTHROW(sender.get());
}

TEST_CASE("a sender hears what became of its marker") {
  Receiver receiver;
  const Aimed aimed(receiver);
  Receipts receipts;
  std::vector<Marker> held;
  const auto send = [&](const char* name, Nanos patience) {
    auto sender = std::async(std::launch::async,
                             [=, &aimed] { return send_marker(aimed.dir(), {.name = name}, patience); });
    pollfd readable{receiver.fd(), POLLIN, 0};
    REQUIRE(poll(&readable, 1, 60'000) == 1);
    held.push_back(receipts.hold(receiver.drain()).arrivals.at(0).marker);
    return sender;
  };
  auto skipped = send("skipped", kMinute);
  auto stored = send("stored", kMinute);
  auto failed = send("failed", kMinute);
  auto abandoned = send("abandoned", kMinute);
  auto impatient = send("impatient", 100 * kMillisecond);
  CHECK(message_of<Error>([&] { impatient.get(); }).starts_with("the marker is not stored after"));
  CHECK(stored.wait_for(std::chrono::seconds(0)) == std::future_status::timeout);

  receipts.answer({held[1]}, true);
  receipts.answer({held[2]}, false);
  CHECK(stored.get().empty());
  CHECK(message_of<Error>([&] { skipped.get(); }).starts_with("the marker could not be stored"));
  CHECK(message_of<Error>([&] { failed.get(); }).starts_with("the marker could not be stored"));
  receipts.abandon();
  CHECK(message_of<Error>([&] { abandoned.get(); }).starts_with("the marker could not be stored"));
}

TEST_CASE("a new name cuts a window even in a flood") {
  CutLimit limit;
  int cuts = 0;
  for (int i = 0; i < 5000; ++i) cuts += limit.admit("item", kHour) ? 1 : 0;
  CHECK(cuts == 1001);
  CHECK(limit.admit("done", kHour));
  for (int i = 0; i < 5000; ++i) cuts += limit.admit(std::to_string(i), kHour) ? 1 : 0;
  CHECK(cuts == 1999);
}

TEST_CASE("malformed datagrams are refused") {
  CHECK(parse_datagram(datagram_of({.kind = PMCSAMPLE_VALUE_STRING, .flags = 0x80, .name_size = 1}, "ab")));
  CHECK_FALSE(parse_datagram("short"));
  CHECK_FALSE(parse_datagram(std::string(20, 'x')));
  CHECK_FALSE(parse_datagram(datagram_of({.name_size = 3}, "ab")));
  CHECK_FALSE(parse_datagram(datagram_of({.name_size = 1}, "ab")));
  CHECK_FALSE(parse_datagram(datagram_of({.kind = 3, .name_size = 1}, "a")));
  CHECK_FALSE(parse_datagram(datagram_of({.name_size = 2}, std::string("a\0", 2))));
  CHECK_FALSE(
      parse_datagram(datagram_of({.kind = PMCSAMPLE_VALUE_STRING, .name_size = 1}, std::string(258, 'a'))));
}

TEST_CASE("each user has a rate of their own") {
  RateLimit limit;
  const auto admitted = [&](std::uint32_t uid, bool trusted, Nanos now) {
    int count = 0;
    for (int i = 0; i < 200'000; ++i) count += limit.admit(uid, trusted, now) ? 1 : 0;
    return count;
  };
  CHECK(admitted(1000, false, kHour) == 1000);
  CHECK(admitted(1001, false, kHour) == 1000);
  CHECK(admitted(1000, false, kHour + kSecond) == 10);
  CHECK(admitted(1000, false, 2 * kHour) == 1000);

  int users = 0;
  for (std::uint32_t uid = 5000; uid < 6000; ++uid) users += limit.admit(uid, false, 3 * kHour) ? 1 : 0;
  CHECK(users == kMostSenders);
  CHECK(admitted(0, true, 3 * kHour) == 100'000);
  CHECK(limit.admit(7000, false, 3 * kHour + kSecond));
}
