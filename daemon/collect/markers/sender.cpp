// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/markers/sender.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/file.h"
#include "collect/markers/datagram.h"
#include "pmcsample/marker.h"

namespace pmc::markers {
namespace {

/// The receiver answers as it reads. If it has read and stays silent for this long, it cannot reach us.
constexpr Nanos kLongestSilence = 2 * kSecond;

Error undelivered(const std::string& dir, int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
    case ECONNREFUSED:
      return {"no pmcd is running for " + dir, "start one, or name its folder with --dir"};
    case EACCES:
      return {"no permission to reach " + dir, "ask its owner to let others enter it (chmod o+x)"};
    case EAGAIN:
      return {"the pmcd for " + dir + " takes no markers", "see whether it runs with pmcctl status"};
    default:
      return {"cannot send a marker to " + dir + ": " + os::error_text(error), "check --dir"};
  }
}

os::Fd post_marker(const std::string& dir, const Marker& marker) {
  check_marker_name(marker.name);
  pmcsample_marker_header header{};
  header.flags = PMCSAMPLE_MARKER_WAITS | PMCSAMPLE_MARKER_WANTS_RECEIPT;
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
  os::Fd line(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!line) throw undelivered(dir, errno);
  const int error = pmcsample_marker_send(line.get(), dir.c_str(), header, marker.name.c_str(),
                                          text != nullptr ? text->c_str() : nullptr, PMCSAMPLE_MARKER_STEPS);
  if (error != 0) throw undelivered(dir, error);
  return line;
}

std::optional<Answer> next_answer(int line, Nanos deadline) {
  for (Answer answer{};;) {
    const Nanos left = deadline - os::monotonic_now();
    if (recv(line, &answer, 1, 0) == 1) return answer;
    if (left <= 0) return std::nullopt;
    pollfd readable{line, POLLIN, 0};
    poll(&readable, 1, static_cast<int>(left / kMillisecond) + 1);
  }
}

/// A datagram is charged to its sender until the receiver has read it.
bool was_read(int line) {
  int unread = 0;
  return ioctl(line, SIOCOUTQ, &unread) == 0 && unread == 0;
}

bool is_heard(const std::string& dir) {
  const os::Fd probe(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return pmcsample_marker_connect(probe.get(), dir.c_str(), "/" PMCSAMPLE_MARKER_SOCKET) == 0 ||
         pmcsample_marker_connect(probe.get(), dir.c_str(),
                                  "/" PMCSAMPLE_MARKER_FOLDER "/" PMCSAMPLE_MARKER_SOCKET) == 0;
}

std::string outcome_of(Answer answer, const std::string& dir) {
  switch (answer) {
    case Answer::too_many:
      throw Error("the marker was dropped, as this user sends too many", "wait a second and send fewer");
    case Answer::not_stored:
      throw Error("the marker could not be stored in " + dir, "pmcctl status, or the recording, says why");
    case Answer::stored_idle:
      return "the marker is stored, but pmcd takes no samples just now; pmcctl status says why";
    case Answer::with_next_window:
      return "the marker will be stored with the open window; only root's and the store owner's end one";
    default:
      return "";
  }
}

}  // namespace

std::string send_marker(const std::string& dir, const Marker& marker, Nanos patience) {
  const os::Fd line = post_marker(dir, marker);
  const Nanos deadline = os::monotonic_now() + patience;
  bool answered = false;
  while (os::monotonic_now() < deadline) {
    const bool read = was_read(line.get());
    const Nanos step = read ? kLongestSilence : kLongestSilence / 20;
    const std::optional<Answer> answer =
        next_answer(line.get(), std::min(deadline, os::monotonic_now() + step));
    if (answer && *answer != Answer::pending) return outcome_of(*answer, dir);
    answered = answered || answer;
    if (answer || !read) continue;
    if (!is_heard(dir)) throw Error("pmcd ended before it stored the marker", "see " + dir + "/pmcd.log");
    if (!answered) return "the marker was taken, but word of its storing cannot reach this network namespace";
  }
  throw Error("the marker is not stored after " + std::to_string(patience / kSecond) + " seconds",
              "see with pmcctl status whether pmcd is stuck, or its disk is");
}

std::string default_marker_dir() {
  const char* dir = secure_getenv("PMCSAMPLE_DIR");
  return dir != nullptr && *dir != '\0' ? dir : PMCSAMPLE_MARKER_DEFAULT_DIR;
}

}  // namespace pmc::markers
