// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/prctl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "base/os/clock.h"
#include "base/os/process_tree.h"
#include "collect/process/containers.h"
#include "collect/process/process_table.h"
#include "unit/catch.h"

namespace pmc::process {

TEST_CASE("an address space agrees with a byte-by-byte model") {
  std::mt19937 random(1);
  // Images are only compared, so any address will do for one.
  const std::shared_ptr<Image> file(std::shared_ptr<Image>(), reinterpret_cast<Image*>(&random));
  AddressSpace space;
  std::vector<std::uint64_t> offsets(300);
  for (int round = 0; round < 300; ++round) {
    const Range range{.start = random() % 200, .offset = 1 + random() % 1000};
    const std::uint64_t length = random() % 40;
    space.map({range.start, range.start + length, range.offset, file});
    for (std::uint64_t i = 0; i < length; ++i) offsets[range.start + i] = range.offset + i;
    std::vector<std::uint64_t> found(offsets.size());
    for (std::uint64_t address = 0; address < found.size(); ++address) {
      if (const Range* holder = space.find(address))
        found[address] = holder->offset + address - holder->start;
    }
    REQUIRE(found == offsets);
  }
}

TEST_CASE("a process's stat is read whatever its name holds") {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  prctl(PR_SET_NAME, "a) Z 7 (b) Z 8");
  const std::optional<os::ProcessStat> stat = os::read_stat(getpid());
  prctl(PR_SET_NAME, name.data());
  REQUIRE(stat);
  CHECK(!stat->zombie);
  CHECK(stat->parent == static_cast<std::uint32_t>(getppid()));
  CHECK((stat->started > 0 && stat->started <= os::read_clock(CLOCK_BOOTTIME)));
  CHECK(!os::read_stat(0));
}

TEST_CASE("a process lasts until its last thread has ended, and no longer") {
  ProcessTable table;
  table.apply(Rename{1, 10, 10, true, "parent"});
  table.map(10, {.start = 100, .end = 200, .since = 2});
  table.apply(Fork{3, 20, 20, 10, 10});
  table.apply(Fork{4, 20, 21, 20, 20});
  table.apply(Rename{5, 10, 10, true, "other"});
  table.apply(Exit{6, 20, 20});
  table.expire(10 * kSecond);
  CHECK(table.at(10).space.find(150) == nullptr);
  CHECK(table.at(20).space.find(150) != nullptr);
  CHECK(table.at(20).name == "parent");
  table.apply(Exit{10 * kSecond, 20, 21});
  table.expire(20 * kSecond);
  CHECK(table.find(20) == nullptr);
}

TEST_CASE("a process that takes seconds to exit keeps its name while it is sampled") {
  ProcessTable table;
  table.apply(Rename{1, 10, 10, true, "large"});
  table.apply(Exit{2, 10, 10});
  for (Nanos now = kSecond / 2; now < 5 * kSecond; now += kSecond / 2) {
    table.at(10).threads[10].sampled_at = now;
    table.expire(now);
    REQUIRE(table.at(10).name == "large");
  }
  for (const Nanos now : {10 * kSecond, 20 * kSecond}) table.expire(now);
  CHECK(table.find(10) == nullptr);
}

TEST_CASE("records that are newer than a snapshot win over it") {
  ProcessTable table;
  const Snapshot snapshot{.pid = 10, .began = 5, .ended = 6, .threads = {{10, "scanned"}}};
  table.map(10, {.start = 100, .end = 200, .offset = 7, .since = 9});
  table.install(snapshot, {{.start = 150, .end = 300, .since = 5}});
  CHECK(table.at(10).space.find(160)->offset == 7);
  CHECK(table.at(10).space.find(250) != nullptr);
  table.apply(Rename{10, 10, 10, true, "next"});
  table.install(snapshot, {{.start = 150, .end = 300, .since = 5}});
  CHECK(table.at(10).space.find(250) == nullptr);
  CHECK(table.at(10).name == "next");
}

TEST_CASE("a cgroup's path shows its container or unit") {
  const std::string id = "0123456789ab" + std::string(52, 'c');
  for (const std::string& path : {"/docker/" + id, "/system.slice/docker-" + id + ".scope/init.scope",
                                  "/kubepods.slice/p.slice/cri-containerd-" + id + ".scope",
                                  "/machine.slice/libpod-" + id + ".scope/container"}) {
    CHECK(container_in_path(path) == "0123456789ab");
  }
  CHECK(container_in_path("/user.slice/user@1000.service/app.slice/web.service/worker") == "web.service");
  CHECK(container_in_path("/lxc.payload.box/system.slice/web.service") == "box");
  CHECK(container_in_path("/").empty());
}

TEST_CASE("each runtime's state files name its containers") {
  const std::string id(64, 'a');
  const std::string root =
      std::filesystem::temp_directory_path() / ("containers-" + std::to_string(getpid()));
  const auto name_given = [&](const std::string& path, const std::string& state,
                              const std::string& slice = "") {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << state;
    const std::string name = container_in_runtime(slice + "/x-" + id + ".scope", root).value_or("none");
    std::filesystem::remove_all(root);
    return name;
  };
  const std::string docker = "/var/lib/docker/containers/" + id + "/config.v2.json";
  CHECK(name_given(docker, R"({"Name": "/web"})") == "web");
  CHECK(name_given(docker, R"({"Name": 7)") == "none");
  CHECK(name_given(docker, std::string(500000, '[')) == "none");
  const std::string containerd = "/run/containerd/io.containerd.runtime.v2.task/any/" + id + "/config.json";
  CHECK(name_given(containerd, R"({"annotations": {"nerdctl/name": "web"}})") == "web");
  CHECK(name_given(containerd, R"({"annotations": {"io.kubernetes.cri.sandbox-namespace": "shop",
                                   "io.kubernetes.cri.container-name": "web"}})") == "shop/web");
  const std::string long_name(50, 'a');
  for (const auto& [pod, workload] :
       std::vector<std::pair<std::string, std::string>>{{"cart-7d4b9c8f6d-x2k9p", "cart/"},
                                                        {"cart-5c6f78b94-24567", "cart/"},
                                                        {"cart-v2-7d4b9c8f6d-x2k9p", "cart-v2/"},
                                                        {"shard-1-7d4b9c8f6d-x2k9p", "shard-1/"},
                                                        {"log-agent-x2k9p", "log-agent/"},
                                                        {"backup-29971530-x2k9p", "backup/"},
                                                        {"db-0", "db/"},
                                                        {"db-2-11", "db-2/"},
                                                        {"etcd-node1", "etcd-node1/"},
                                                        {"debug-shell", "debug-shell/"},
                                                        {"app-7d4b9c8f6d-x2k9p", ""},
                                                        {long_name + "-7d4b9c8x2k9p", long_name + "/"}}) {
    CHECK(name_given(containerd, R"({"annotations": {"io.kubernetes.cri.sandbox-namespace": "shop",
        "io.kubernetes.cri.container-name": "app", "io.kubernetes.cri.sandbox-name": ")" +
                                     pod + "\"}}") == "shop/" + workload + "app");
  }
  const std::string labels = R"({"io.kubernetes.pod.namespace": "shop", "io.kubernetes.container.name": "app",
                                 "io.kubernetes.pod.name": "cart-7d4b9c8f6d-x2k9p"})";
  CHECK(name_given(docker, R"({"Config": {"Labels": )" + labels + "}}") == "shop/cart/app");
  CHECK(name_given("/run/containers/storage/overlay-containers/" + id + "/userdata/config.json",
                   R"({"annotations": )" + labels + "}") == "shop/cart/app");
  CHECK(name_given("/var/lib/containers/storage/overlay-containers/containers.json",
                   R"([{"id": "b", "names": ["no"]}, {"id": ")" + id + R"(", "names": ["web"]}])") == "web");
}

}  // namespace pmc::process
