// SPDX-License-Identifier: GPL-2.0-or-later
// The name by which people know the container or service that a cgroup belongs to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "code/worker/client.h"

namespace pmc::process {

/// From the path alone: the first 12 digits of a container's ID, an LXC container's name, or the
/// innermost systemd unit. Empty if it shows none of these.
std::string container_in_path(std::string_view cgroup);

/// Whether a runtime's state files may know a better name.
bool may_have_runtime_name(std::string_view cgroup);

/// The user to whom systemd has handed the cgroup, if any. Its runtime's files are then in that user's home.
std::optional<std::uint32_t> user_of_cgroup(std::string_view cgroup);

/// Has `workers` read the state files of Docker, containerd, CRI-O and Podman, under the folder `root`.
/// A Kubernetes container is "namespace/workload/name", which outlasts its pod, or "namespace/name"
/// if the workload has the same name.
std::optional<std::string> container_in_runtime(code::WorkerClient& workers, std::string_view cgroup,
                                                const std::string& root = "");

}  // namespace pmc::process
