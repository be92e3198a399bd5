// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/os/clock.h"
#include "base/os/process_tree.h"
#include "collect/process/containers.h"
#include "collect/process/process_table.h"
#include "unit/catch.h"

namespace pmc::process {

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

TEST_CASE("a snapshot of a huge process is read in steps, and keeps its ends and what was asked for") {
  constexpr std::size_t kPages = 20'000;
  const auto page = static_cast<std::size_t>(getpagesize());
  auto* memory =
      static_cast<char*>(mmap(nullptr, kPages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (std::size_t i = 1; i < kPages; i += 2) mprotect(memory + i * page, page, PROT_READ | PROT_EXEC);
  const auto middle = reinterpret_cast<std::uintptr_t>(memory + (kPages / 2 + 1) * page);
  const auto pid = static_cast<std::uint32_t>(getpid());
  SnapshotReader reader(pid, {{pid}, {middle}}, 64 << 10);
  int steps = 1;
  while (reader.step()) ++steps;
  const Snapshot snapshot = reader.finish();
  munmap(memory, kPages * page);

  const auto has = [&](auto is_it) { return std::ranges::any_of(snapshot.mappings, is_it); };
  CHECK(steps >= 3);  // A line has over 40 bytes.
  CHECK(!snapshot.whole);
  CHECK(snapshot.mappings.size() <= (64 << 10) / sizeof(Mapping) + 2);
  CHECK(has([&](const Mapping& mapping) { return mapping.start == middle; }));
  CHECK(has(
      [](const Mapping& mapping) { return mapping.path == std::filesystem::canonical("/proc/self/exe"); }));
  CHECK(has([](const Mapping& mapping) { return mapping.path.ends_with("/libc.so.6"); }));
}

TEST_CASE("newlines in a mapped file's path are unescaped") {
  const std::vector<Mapping> mappings =
      MapsParser().parse("1000-3000 r-xp 00002000 fe:01 77    /a\\012\\012b\n");
  REQUIRE(mappings.size() == 1);
  CHECK(mappings[0].path == "/a\n\nb");
}

TEST_CASE("a quota refuses the process and the user that ask for most") {
  Quota quota(3000, 10, [](std::uint32_t pid) { return pid / 1000; });
  const auto gets = [&](std::uint32_t pid) {
    std::size_t got = 0;
    while (quota.spend(pid, 1)) ++got;
    return got;
  };
  CHECK(gets(1000) == 10 + 1000);
  std::size_t by_user = 1000;
  for (std::uint32_t pid = 1001; pid < 2000; ++pid) by_user += gets(pid) - 10;
  CHECK((by_user > 1490 && by_user <= 1500));
  CHECK(gets(2000) == 10 + (3000 - by_user) / 3);
  quota.renew();
  CHECK(gets(1000) == 10 + 1000);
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
  code::WorkerClient workers;
  const auto name_given = [&](const std::string& path, const std::string& state,
                              const std::string& slice = "") {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << state;
    const std::string name =
        container_in_runtime(workers, slice + "/x-" + id + ".scope", root).value_or("none");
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

  const std::string uid = std::to_string(geteuid());
  std::filesystem::create_directories(root + "/etc");
  std::ofstream(root + "/etc/passwd") << "ann:x:" + uid + ":0::/home/ann:/bin/sh\n";
  CHECK(name_given("/home/ann/.local/share/docker/containers/" + id + "/config.v2.json",
                   R"({"Name": "/own"})", "/user.slice/user-" + uid + ".slice") == "own");
}

}  // namespace pmc::process
