// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/containers.h"

#include <sys/stat.h>
#include <nlohmann/json.hpp>

#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/os/untrusted_file.h"
#include "base/text/fields.h"

namespace pmc::process {
namespace {

using Json = nlohmann::json;
using MaybeName = std::optional<std::string>;

constexpr std::size_t kIdDigits = 64;
constexpr std::size_t kShortIdDigits = 12;
constexpr off_t kLargestStateFile = 2 << 20;
constexpr std::size_t kLongestContainerName = 256;

/// The outermost part of the path that is `ID`, `runtime-ID`, `runtime-ID.scope` or `slice:runtime:ID`.
std::string container_id(std::string_view cgroup) {
  while (!cgroup.empty()) {
    std::string_view part = text::take_until(cgroup, '/');
    if (part.ends_with(".scope")) part.remove_suffix(6);
    // conmon watches a container from outside it.
    if (part.find("conmon-") != std::string_view::npos) continue;
    part.remove_prefix(part.find_last_of("-:") + 1);
    if (part.size() == kIdDigits && part.find_first_not_of("0123456789abcdef") == std::string_view::npos) {
      return std::string(part);
    }
  }
  return {};
}

/// Null if it is missing, too large or malformed.
Json read_state(const os::Fd& file) {
  const std::string text = os::read_at_most(file, kLargestStateFile).value_or("");
  // Each bracket costs some 60 bytes of memory.
  constexpr std::ptrdiff_t kMostValues = 100'000;
  if (std::ranges::count_if(text, [](char c) { return c == '[' || c == '{' || c == ','; }) > kMostValues)
    return {};
  return Json::parse(text, nullptr, false);
}

Json read_state(const std::string& path) {
  return read_state(os::open_regular(path));
}

const Json& member(const Json& object, const char* key) {
  static const Json kNone;
  return object.is_object() && object.contains(key) ? object.at(key) : kNone;
}

MaybeName text_of(const Json& value) {
  if (!value.is_string() || value.get_ref<const std::string&>().empty()) return std::nullopt;
  return value.get<std::string>().substr(0, kLongestContainerName);
}

/// Kubernetes makes its suffixes without vowels, so that they spell no word.
bool is_generated(std::string_view part, std::size_t shortest, std::size_t longest) {
  return part.size() >= shortest && part.size() <= longest &&
         part.find_first_not_of("bcdfghjklmnpqrstvwxz2456789") == std::string_view::npos;
}

bool is_number(std::string_view part, std::size_t shortest) {
  return part.size() >= shortest && part.find_first_not_of("0123456789") == std::string_view::npos;
}

/// A runtime does not know a pod's owner, but the pod is named after it: WORKLOAD-HASH-RANDOM in a
/// Deployment, WORKLOAD-RANDOM in a DaemonSet or Job, WORKLOAD-MINUTE-RANDOM in a CronJob, and
/// WORKLOAD-ORDINAL in a StatefulSet.
std::string workload_of(std::string_view pod) {
  constexpr std::size_t kRandom = 5;
  constexpr std::size_t kLongestGeneratedName = 63;
  constexpr std::size_t kShortestHash = 6;
  constexpr std::size_t kLongestHash = 10;
  constexpr std::size_t kMinuteDigits = 8;
  const auto last = [&pod] { return pod.substr(std::min(pod.rfind('-'), pod.size() - 1) + 1); };
  const auto without_last = [&pod] { return pod.substr(0, pod.rfind('-')); };
  if (is_number(last(), 1) && !is_generated(last(), kRandom, kRandom)) return std::string(without_last());

  if (is_generated(last(), kRandom, kRandom)) {
    pod = without_last();
    const bool revision =
        is_generated(last(), kShortestHash, kLongestHash) || is_number(last(), kMinuteDigits);
    return std::string(revision ? without_last() : pod);
  }
  if (pod.size() == kLongestGeneratedName &&
      is_generated(pod.substr(pod.size() - kRandom), kRandom, kRandom)) {
    // What comes before the random part was cut to make room for it, perhaps within the hash.
    pod.remove_suffix(kRandom);
    return std::string(is_generated(last(), 1, kLongestHash) ? without_last() : pod);
  }
  return std::string(pod);
}

MaybeName name_in_labels(const Json& labels) {
  for (const auto& [space_key, pod_key, name_key] :
       {std::tuple("io.kubernetes.cri.sandbox-namespace", "io.kubernetes.cri.sandbox-name",
                   "io.kubernetes.cri.container-name"),
        std::tuple("io.kubernetes.pod.namespace", "io.kubernetes.pod.name",
                   "io.kubernetes.container.name")}) {
    const MaybeName space = text_of(member(labels, space_key));
    const MaybeName pod = text_of(member(labels, pod_key));
    const MaybeName name = text_of(member(labels, name_key));
    if (space) {
      // A pod's sandbox has no container name; other runtimes call it POD.
      const std::string container = name.value_or("POD");
      const std::string workload = pod ? workload_of(*pod) : container;
      return *space + "/" + (workload == container ? container : workload + "/" + container);
    }
    if (name) return name;
  }
  return text_of(member(labels, "nerdctl/name"));
}

MaybeName ask_docker(const std::string& root, const std::string& id) {
  const std::string data =
      text_of(member(read_state(root + "/etc/docker/daemon.json"), "data-root")).value_or("/var/lib/docker");
  const Json state = read_state(root + data + "/containers/" + id + "/config.v2.json");
  if (MaybeName name = name_in_labels(member(member(state, "Config"), "Labels"))) return name;
  MaybeName name = text_of(member(state, "Name"));
  if (name && name->starts_with('/')) name->erase(0, 1);
  return name;
}

MaybeName ask_containerd(const std::string& root, const std::string& id) {
  for (const char* state : {"/run/containerd", "/run/k3s/containerd"}) {
    const std::string tasks = root + state + "/io.containerd.runtime.v2.task/";
    for (std::string space : os::list_folder(tasks)) {
      const Json bundle = read_state(tasks + space.append("/").append(id).append("/config.json"));
      if (MaybeName name = name_in_labels(member(bundle, "annotations"))) return name;
    }
  }
  return std::nullopt;
}

MaybeName name_in_storage(const Json& containers, const std::string& id) {
  if (!containers.is_array()) return std::nullopt;
  for (const Json& container : containers) {
    const Json& names = member(container, "names");
    if (text_of(member(container, "id")) == id && names.is_array() && !names.empty())
      return text_of(names.front());
  }
  return std::nullopt;
}

/// CRI-O and Podman share one storage library.
MaybeName ask_storage(const std::string& root, const std::string& id) {
  for (const char* storage : {"/run/containers/storage", "/var/lib/containers/storage"}) {
    const std::string folder = root + storage + "/overlay-containers/";
    const Json bundle = read_state(folder + id + "/userdata/config.json");
    if (MaybeName name = name_in_labels(member(bundle, "annotations"))) return name;
  }
  for (const char* list :
       {"overlay-containers/containers.json", "overlay-containers/volatile-containers.json",
        "vfs-containers/containers.json", "btrfs-containers/containers.json"}) {
    if (MaybeName name = name_in_storage(read_state(root + "/var/lib/containers/storage/" + list), id))
      return name;
  }
  return std::nullopt;
}

/// Read from the file, since a lookup through the C library could wait on a directory server.
std::string home_of(const std::string& root, std::uint64_t uid) {
  const std::string users = os::read_file(root + "/etc/passwd").value_or("");
  for (std::string_view rest = users; !rest.empty();) {
    std::string_view line = text::take_until(rest, '\n');
    std::array<std::string_view, 6> fields;
    for (std::string_view& field : fields) field = text::take_until(line, ':');
    if (text::number_in(fields[2]) == uid) return std::string(fields[5]);
  }
  return {};
}

/// Rootless runtimes keep their state at home, where only the user's own files are believed.
MaybeName ask_rootless(const std::string& root, std::string_view cgroup, const std::string& id) {
  constexpr std::string_view kUserSlice = "/user.slice/user-";
  if (!cgroup.starts_with(kUserSlice)) return std::nullopt;
  const std::uint64_t uid = text::number_in(cgroup.substr(kUserSlice.size()));
  const os::Fd home = os::locate(root + home_of(root, uid));
  const auto read_own = [&](const std::string& path) {
    const os::Fd path_fd = os::locate_without_links(home.get(), "/.local/share/" + path);
    struct stat status {};
    const bool own = path_fd && fstat(path_fd.get(), &status) == 0 && status.st_uid == uid;
    return own ? read_state(os::open_located(path_fd)) : Json();
  };
  if (MaybeName name =
          name_in_storage(read_own("containers/storage/overlay-containers/containers.json"), id)) {
    return name;
  }
  MaybeName name = text_of(member(read_own("docker/containers/" + id + "/config.v2.json"), "Name"));
  if (name && name->starts_with('/')) name->erase(0, 1);
  return name;
}

}  // namespace

std::string container_in_path(std::string_view cgroup) {
  if (const std::string id = container_id(cgroup); !id.empty()) return id.substr(0, kShortIdDigits);
  constexpr std::string_view kLxc = "lxc.payload.";
  std::string_view unit;
  while (!cgroup.empty()) {
    const std::string_view part = text::take_until(cgroup, '/');
    if (part.starts_with(kLxc)) return std::string(part.substr(kLxc.size()));
    if (part.ends_with(".service") || part.ends_with(".scope")) unit = part;
    // A machine runs a systemd of its own, whose units are not the host's.
    if (part.starts_with("machine-") || part.starts_with("systemd-nspawn@")) break;
  }
  return std::string(unit);
}

bool may_have_runtime_name(std::string_view cgroup) {
  return !container_id(cgroup).empty();
}

std::optional<std::string> container_in_runtime(std::string_view cgroup, const std::string& root) {
  const std::string id = container_id(cgroup);
  if (id.empty()) return std::nullopt;
  for (const auto ask : {ask_docker, ask_containerd, ask_storage}) {
    if (MaybeName name = ask(root, id)) return name;
  }
  return ask_rootless(root, cgroup, id);
}

}  // namespace pmc::process
