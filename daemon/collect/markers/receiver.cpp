// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/markers/receiver.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/stall.h"
#include "collect/markers/datagram.h"
#include "pmcsample/marker.h"

namespace pmc::markers {
namespace {

/// More than the kernel queues, even under systemd, so that one last drain leaves nothing.
constexpr int kMostPerDrain = 1024;
constexpr std::size_t kDatagramRoom = 512;  // More than any that is valid, so a cut one is invalid.
constexpr int kPassRightsOption = 83;       // SO_PASSRIGHTS, from Linux 6.16.
constexpr mode_t kAnyoneWrites = 0666;
constexpr mode_t kAnyoneEnters = 0711;

/// One datagram with what the kernel says of it.
struct Envelope {
  std::string bytes;
  ucred sender{.pid = 0, .uid = UINT32_MAX, .gid = UINT32_MAX};
  WallTime sent = 0;
  sockaddr_un address{};
  socklen_t address_size = 0;
};

std::optional<Envelope> receive_envelope(int socket) {
  Envelope envelope;
  envelope.bytes.resize(kDatagramRoom);
  iovec data{envelope.bytes.data(), envelope.bytes.size()};
  // With no room beyond these two, which come first, the kernel discards descriptors that are sent.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec)) + CMSG_SPACE(sizeof(ucred))> control{};
  msghdr message{&envelope.address, sizeof envelope.address, &data, 1, control.data(), control.size(), 0};
  const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return std::nullopt;
  envelope.bytes.resize(static_cast<std::size_t>(size));
  envelope.address_size = message.msg_namelen;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr; part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS) std::memcpy(&envelope.sender, CMSG_DATA(part), sizeof(ucred));
    if (part->cmsg_type == SCM_TIMESTAMPNS) {
      timespec stamp{};
      std::memcpy(&stamp, CMSG_DATA(part), sizeof stamp);
      envelope.sent = stamp.tv_sec * kSecond + stamp.tv_nsec;
    }
  }
  return envelope;
}

constexpr const char* kLinkTarget = PMCSAMPLE_MARKER_FOLDER "/" PMCSAMPLE_MARKER_SOCKET;

/// Removes the socket or link that a receiver has left, and nothing else of that name.
void remove_socket(int folder) {
  struct stat status {};
  std::array<char, 64> target{};
  const bool socket =
      fstatat(folder, PMCSAMPLE_MARKER_SOCKET, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISSOCK(status.st_mode);
  const bool link = readlinkat(folder, PMCSAMPLE_MARKER_SOCKET, target.data(), target.size() - 1) > 0 &&
                    std::strcmp(target.data(), kLinkTarget) == 0;
  if (socket || link) unlinkat(folder, PMCSAMPLE_MARKER_SOCKET, 0);
}

std::string make_private_folder() {
  const char* chosen = secure_getenv("TMPDIR");
  for (const char* parent : {chosen, "/tmp", "/dev/shm"}) {
    if (parent == nullptr || *parent != '/') continue;
    std::string dir = std::string(parent) + "/pmcsample-XXXXXX";
    // The command may change its user.
    if (mkdtemp(dir.data()) != nullptr && chmod(dir.c_str(), kAnyoneEnters) == 0) return dir;
  }
  throw Error("cannot make a folder for markers: " + os::error_text(errno), "set TMPDIR to a writable one");
}

/// Commands change their working folder.
std::string absolute_folder(const std::string& dir) {
  const std::unique_ptr<char, decltype(&std::free)> path(realpath(dir.c_str(), nullptr), &std::free);
  return path ? path.get() : dir;
}

bool set_option(int socket, int option, int value) {
  return setsockopt(socket, SOL_SOCKET, option, &value, sizeof value) == 0;
}

}  // namespace

Receiver::Receiver(const std::string& store_dir) : dir_(absolute_folder(store_dir)) {
  struct stat store {};
  store_.reset(open(dir_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  require(store_ && fstat(store_.get(), &store) == 0);
  owner_ = store.st_uid;
  if (mkdirat(store_.get(), PMCSAMPLE_MARKER_FOLDER, kAnyoneEnters) == 0) {
    require(fchmodat(store_.get(), PMCSAMPLE_MARKER_FOLDER, kAnyoneEnters, AT_SYMLINK_NOFOLLOW) == 0);
  } else {
    require(errno == EEXIST);
  }
  folder_.reset(openat(store_.get(), PMCSAMPLE_MARKER_FOLDER, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  bind_socket();
  remove_socket(store_.get());
  require(symlinkat(kLinkTarget, store_.get(), PMCSAMPLE_MARKER_SOCKET) == 0);
}

Receiver::Receiver() : dir_(make_private_folder()), owner_(geteuid()), limit_(kCommandAllowance) {
  try {
    folder_.reset(open(dir_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    bind_socket();
  } catch (const Error&) {
    rmdir(dir_.c_str());
    throw;
  }
}

Receiver::~Receiver() {
  const os::Interrupter interrupter(os::kLongestLinger);
  socket_.reset();
  remove_socket(folder_.get());
  if (store_) {
    remove_socket(store_.get());
  } else {
    rmdir(dir_.c_str());
  }
}

void Receiver::require(bool done) const {
  if (done) return;
  const bool taken = errno == EEXIST || errno == EADDRINUSE || errno == ENOTDIR;
  throw Error("cannot listen for markers in " + dir_ + ": " + os::error_text(errno),
              taken ? "move away the file that is called markers or markers.sock there"
                    : "check that the folder is writable and can hold sockets");
}

void Receiver::bind_socket() {
  require(static_cast<bool>(folder_));
  latest_ = os::monotonic_now();
  socket_ = std::make_shared<const os::Fd>(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  require(*socket_ && set_option(fd(), SO_PASSCRED, 1) && set_option(fd(), SO_TIMESTAMPNS, 1));
  set_option(fd(), kPassRightsOption, 0);

  // An address holds about 100 bytes, so the folder is named by its descriptor.
  const std::string path = "/proc/self/fd/" + std::to_string(folder_.get()) + "/" PMCSAMPLE_MARKER_SOCKET;
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(static_cast<char*>(address.sun_path), sizeof address.sun_path - 1);
  remove_socket(folder_.get());
  require(bind(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  require(fchmodat(folder_.get(), PMCSAMPLE_MARKER_SOCKET, kAnyoneWrites, AT_SYMLINK_NOFOLLOW) == 0);
}

std::string Receiver::environment() const {
  return "PMCSAMPLE_DIR=" + dir_;
}

bool Receiver::admit(Datagram& datagram, bool awaited, Nanos now) {
  Marker& marker = datagram.marker;
  // Senders that wait for the work to be done can go no faster than we do, and each must be heard.
  if (marker.trusted && awaited) return true;
  if (!limit_.admit(marker.uid, marker.trusted, now)) return false;
  marker.trusted = marker.trusted && cuts_.admit(marker.name, now);
  return true;
}

Delivery Receiver::drain(const std::function<void(const Marker&)>& observe) {
  const os::Interrupter interrupter(os::kLongestLinger);
  Delivery delivery;
  for (int taken = 0; taken < kMostPerDrain; ++taken) {
    const std::optional<Envelope> envelope = receive_envelope(fd());
    if (!envelope) break;
    std::optional<Datagram> datagram = parse_datagram(envelope->bytes);
    delivery.dropped += datagram ? datagram->lost : 1;
    if (!datagram) continue;
    Marker& marker = datagram->marker;
    marker.pid = static_cast<std::uint32_t>(envelope->sender.pid);
    marker.uid = envelope->sender.uid;
    marker.trusted = marker.uid == 0 || marker.uid == owner_;
    const auto waiter = datagram->waits ? std::make_shared<Waiter>(socket_, envelope->address,
                                                                   envelope->address_size, marker.trusted)
                                        : nullptr;
    const Nanos now = os::monotonic_now();
    if (!admit(*datagram, observe ? datagram->waits : datagram->wants_receipt, now)) {
      ++delivery.dropped;
      if (waiter) waiter->answer(Answer::too_many);
      continue;
    }
    // The kernel's stamp is on the wall clock, which may have stepped since.
    const WallTime wall = os::wall_now();
    latest_ = std::clamp(now - (wall - envelope->sent), latest_, now);
    // Our two readings are of different moments, so only the stamp keeps a burst in its order.
    const WallTime reckoned = wall - (now - latest_);
    marker.time = std::abs(reckoned - envelope->sent) < kSecond ? envelope->sent : reckoned;
    if (observe) observe(marker);
    if (datagram->wants_receipt) delivery.receipts.push_back({marker, waiter});
    delivery.arrivals.push_back({latest_, std::move(marker)});
  }
  return delivery;
}

}  // namespace pmc::markers
