// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "code/worker/protocol.h"

namespace pmc::code {

/// Asks for one text in a container runtime's JSON file. The reply is empty if the file has none.
struct ContainerRequest {
  static constexpr std::string_view kName = "container";
  static constexpr Limits kLimits{.queue = Queue::quick, .memory = 16 * kMebibyte, .reply = 1024};
  /// A name has up to three parts.
  static constexpr std::size_t kLongestPart = 256;
  using Reply = std::string;

  enum class Text : std::uint8_t {
    docker_data_root,  ///< In Docker's daemon.json.
    name_in_docker,    ///< In a container's config.v2.json.
    name_in_bundle,    ///< In the config.json of an OCI bundle.
    name_in_list,      ///< In the list of containers that CRI-O and Podman keep.
  };
  Descriptor file;
  Text text = Text::name_in_docker;
  std::string id;  ///< The container's.

  [[nodiscard]] static bool accepts(const Reply& reply) { return reply.size() <= 3 * (kLongestPart + 1); }
};
PMC_MESSAGE(ContainerRequest, file, text, id)

}  // namespace pmc::code
