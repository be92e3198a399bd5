// SPDX-License-Identifier: GPL-2.0-or-later
#include "markers/datagram.h"

#include <cstring>

#include "model/error.h"
#include "os/file.h"
#include "pmcsample/marker.h"

namespace pmc::markers {
namespace {

Error undelivered(const std::string& dir, int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
    case ECONNREFUSED:
      return {"no pmcd is running for " + dir, "start one, or name its folder with --dir"};
    case EACCES:
      return {"no permission to reach " + dir, "ask its owner to let others enter it (chmod o+x)"};
    case EDQUOT:
      return {"the marker was dropped, as this user sends too many", "wait a second and send fewer"};
    case EAGAIN:
      return {"the pmcd for " + dir + " takes no markers", "see whether it runs with pmcctl status"};
    default:
      return {"cannot send a marker to " + dir + ": " + os::error_text(error), "check --dir"};
  }
}

}  // namespace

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
  datagram.lost = header.lost;
  return datagram;
}

void check_marker_name(const std::string& name) {
  if (name.empty() || name.size() > PMCSAMPLE_MARKER_NAME_MAX) {
    throw UsageError("a marker's name is " + std::to_string(name.size()) + " bytes long",
                     "use 1 to " + std::to_string(PMCSAMPLE_MARKER_NAME_MAX));
  }
}

void send_marker(const std::string& dir, const Marker& marker) {
  check_marker_name(marker.name);
  pmcsample_marker_header header{};
  header.flags = PMCSAMPLE_MARKER_WAITS;
  if (const auto* integer = std::get_if<std::int64_t>(&marker.value)) {
    header.kind = PMCSAMPLE_VALUE_INT;
    header.integer = *integer;
  }
  const auto* text = std::get_if<std::string>(&marker.value);
  if (text != nullptr) header.kind = PMCSAMPLE_VALUE_STRING;
  if (text != nullptr && text->size() > PMCSAMPLE_MARKER_STRING_MAX) {
    throw UsageError("a marker's value is " + std::to_string(text->size()) + " bytes long",
                     "use at most " + std::to_string(PMCSAMPLE_MARKER_STRING_MAX));
  }
  const int error = pmcsample_marker_send(dir.c_str(), header, marker.name.c_str(),
                                          text != nullptr ? text->c_str() : nullptr);
  if (error != 0) throw undelivered(dir, error);
}

std::string default_marker_dir() {
  const char* dir = secure_getenv("PMCSAMPLE_DIR");
  return dir != nullptr && *dir != '\0' ? dir : PMCSAMPLE_MARKER_DEFAULT_DIR;
}

}  // namespace pmc::markers
