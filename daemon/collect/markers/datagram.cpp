// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/markers/datagram.h"

#include <cstring>

#include "base/model/error.h"
#include "pmcsample/marker.h"

namespace pmc::markers {

std::optional<Datagram> parse_datagram(std::string_view bytes) {
  pmcsample_marker_header header{};
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  bytes.remove_prefix(sizeof header);
  if (header.magic != PMCSAMPLE_MARKER_MAGIC || header.kind > PMCSAMPLE_VALUE_STRING ||
      header.name_size == 0 || header.name_size > PMCSAMPLE_MARKER_NAME_MAX ||
      header.name_size > bytes.size() || bytes.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view text = bytes.substr(header.name_size);
  if (text.size() > (header.kind == PMCSAMPLE_VALUE_STRING ? PMCSAMPLE_MARKER_STRING_MAX : 0)) {
    return std::nullopt;
  }
  Datagram datagram;
  datagram.marker.name = bytes.substr(0, header.name_size);
  if (header.kind == PMCSAMPLE_VALUE_INT) datagram.marker.value = header.integer;
  if (header.kind == PMCSAMPLE_VALUE_STRING) datagram.marker.value = std::string(text);
  datagram.waits = (header.flags & PMCSAMPLE_MARKER_WAITS) != 0;
  datagram.wants_receipt = datagram.waits && (header.flags & PMCSAMPLE_MARKER_WANTS_RECEIPT) != 0;
  datagram.lost = header.lost;
  return datagram;
}

void check_marker_name(const std::string& name) {
  if (name.empty() || name.size() > PMCSAMPLE_MARKER_NAME_MAX) {
    throw UsageError("a marker's name is " + std::to_string(name.size()) + " bytes long",
                     "use 1 to " + std::to_string(PMCSAMPLE_MARKER_NAME_MAX));
  }
}

}  // namespace pmc::markers
