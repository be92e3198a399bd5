// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/containers.h"

#include <sys/stat.h>

#include <array>

#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/os/untrusted_file.h"
#include "base/text/fields.h"
#include "code/container_request.h"

namespace pmc::process {
namespace {

using Text = code::ContainerRequest::Text;
using MaybeName = std::optional<std::string>;

constexpr std::size_t kIdDigits = 64;
constexpr std::size_t kShortIdDigits = 12;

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

/// Finds a container's files, and has the symbolizer read them.
struct StateFiles {
  code::WorkerClient& workers;
  std::string root;
  std::string id;

  [[nodiscard]] MaybeName read(const os::Fd& file, const std::string& path, Text text) const try {
    if (!file) return std::nullopt;
    std::string found = workers.call(code::ContainerRequest{code::Descriptor::borrow(file.get()), text, id},
                                     {code::Input::of_file(file.get(), path)});
    return found.empty() ? std::nullopt : MaybeName(std::move(found));
  } catch (const code::WorkerError&) {
    return std::nullopt;
  }
  [[nodiscard]] MaybeName read(const std::string& path, Text text) const {
    return read(os::open_regular(root + path), path, text);
  }
};

MaybeName ask_docker(const StateFiles& files) {
  const std::string data =
      files.read("/etc/docker/daemon.json", Text::docker_data_root).value_or("/var/lib/docker");
  return files.read(data + "/containers/" + files.id + "/config.v2.json", Text::name_in_docker);
}

MaybeName ask_containerd(const StateFiles& files) {
  for (const std::string state : {"/run/containerd", "/run/k3s/containerd"}) {
    const std::string tasks = state + "/io.containerd.runtime.v2.task/";
    for (std::string space : os::list_folder(files.root + tasks)) {
      space.append("/").append(files.id).append("/config.json");
      if (MaybeName name = files.read(tasks + space, Text::name_in_bundle)) return name;
    }
  }
  return std::nullopt;
}

/// CRI-O and Podman share one storage library.
MaybeName ask_storage(const StateFiles& files) {
  for (const std::string storage : {"/run/containers/storage", "/var/lib/containers/storage"}) {
    const std::string bundle = storage + "/overlay-containers/" + files.id + "/userdata/config.json";
    if (MaybeName name = files.read(bundle, Text::name_in_bundle)) return name;
  }
  for (const std::string list :
       {"overlay-containers/containers.json", "overlay-containers/volatile-containers.json",
        "vfs-containers/containers.json", "btrfs-containers/containers.json"}) {
    if (MaybeName name = files.read("/var/lib/containers/storage/" + list, Text::name_in_list)) return name;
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
MaybeName ask_rootless(const StateFiles& files, std::uint32_t uid) {
  const os::Fd home = os::locate(files.root + home_of(files.root, uid));
  const auto read_own = [&](const std::string& name, Text text) {
    const std::string path = "/.local/share/" + name;
    const os::Fd path_fd = os::locate_without_links(home.get(), path);
    struct stat status {};
    const bool own = path_fd && fstat(path_fd.get(), &status) == 0 && status.st_uid == uid;
    return own ? files.read(os::open_located(path_fd), "~" + path, text) : std::nullopt;
  };
  if (MaybeName name = read_own("containers/storage/overlay-containers/containers.json", Text::name_in_list))
    return name;
  return read_own("docker/containers/" + files.id + "/config.v2.json", Text::name_in_docker);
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

std::optional<std::uint32_t> user_of_cgroup(std::string_view cgroup) {
  constexpr std::string_view kUserSlice = "/user.slice/user-";
  if (!cgroup.starts_with(kUserSlice)) return std::nullopt;
  return text::number_in(cgroup.substr(kUserSlice.size()));
}

std::optional<std::string> container_in_runtime(code::WorkerClient& workers, std::string_view cgroup,
                                                const std::string& root) {
  const StateFiles files{workers, root, container_id(cgroup)};
  if (files.id.empty()) return std::nullopt;
  for (const auto ask : {ask_docker, ask_containerd, ask_storage}) {
    if (MaybeName name = ask(files)) return name;
  }
  const std::optional<std::uint32_t> user = user_of_cgroup(cgroup);
  return user ? ask_rootless(files, *user) : std::nullopt;
}

}  // namespace pmc::process
