// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the state files of container runtimes. A rootless runtime's are its user's to write.
#include <nlohmann/json.hpp>

#include "base/os/untrusted_file.h"
#include "code/container_request.h"
#include "symbolizer/operations.h"

namespace pmc::symbolizer {
namespace {

using Json = nlohmann::json;
using MaybeName = std::optional<std::string>;

constexpr off_t kLargestStateFile = 2 << 20;

/// Null if it is missing, too large or malformed.
Json read_state(const os::Fd& file) {
  const std::string text = os::read_at_most(file, kLargestStateFile).value_or("");
  // Each bracket costs some 60 bytes of memory.
  constexpr std::ptrdiff_t kMostValues = 100'000;
  if (std::ranges::count_if(text, [](char c) { return c == '[' || c == '{' || c == ','; }) > kMostValues)
    return {};
  return Json::parse(text, nullptr, false);
}

const Json& member(const Json& object, const char* key) {
  static const Json kNone;
  return object.is_object() && object.contains(key) ? object.at(key) : kNone;
}

MaybeName text_of(const Json& value) {
  if (!value.is_string() || value.get_ref<const std::string&>().empty()) return std::nullopt;
  return value.get<std::string>().substr(0, code::ContainerRequest::kLongestPart);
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

MaybeName name_in_storage(const Json& containers, const std::string& id) {
  if (!containers.is_array()) return std::nullopt;
  for (const Json& container : containers) {
    const Json& names = member(container, "names");
    if (text_of(member(container, "id")) == id && names.is_array() && !names.empty())
      return text_of(names.front());
  }
  return std::nullopt;
}

MaybeName name_in_docker(const Json& state) {
  if (MaybeName name = name_in_labels(member(member(state, "Config"), "Labels"))) return name;
  MaybeName name = text_of(member(state, "Name"));
  if (name && name->starts_with('/')) name->erase(0, 1);
  return name;
}

std::string read_container_state(const code::ContainerRequest& request) {
  using Text = code::ContainerRequest::Text;
  const Json state = read_state(request.file.duplicate());
  switch (request.text) {
    case Text::docker_data_root:
      return text_of(member(state, "data-root")).value_or("");
    case Text::name_in_docker:
      return name_in_docker(state).value_or("");
    case Text::name_in_bundle:
      return name_in_labels(member(state, "annotations")).value_or("");
    case Text::name_in_list:
      return name_in_storage(state, request.id).value_or("");
  }
  return "";
}

}  // namespace

void add_container_operations(Operations& operations) {
  operations.add(read_container_state);
}

}  // namespace pmc::symbolizer
