// SPDX-License-Identifier: GPL-2.0-or-later
#include "markers/receiver.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "markers/datagram.h"
#include "model/error.h"
#include "os/clock.h"
#include "os/file.h"
#include "pmcsample/marker.h"

namespace pmc::markers {
namespace {

constexpr int kMostPerDrain = 256;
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

/// Only to a name of the kind that the kernel makes up, so that nobody can aim us at a service.
void reply(int socket, const Envelope& envelope, bool dropped) {
  constexpr socklen_t kAutomaticNameSize = sizeof(sa_family_t) + 6;
  if (envelope.address_size != kAutomaticNameSize || envelope.address.sun_path[0] != '\0') return;
  const char answer = dropped ? 1 : 0;
  sendto(socket, &answer, 1, MSG_DONTWAIT | MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&envelope.address), envelope.address_size);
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
  bind_socket();
}

Receiver::Receiver() : dir_(make_private_folder()), private_(true) {
  try {
    bind_socket();
  } catch (const Error&) {
    rmdir(dir_.c_str());
    throw;
  }
}

Receiver::~Receiver() {
  unlinkat(folder_.get(), PMCSAMPLE_MARKER_SOCKET, 0);
  if (private_) rmdir(dir_.c_str());
}

void Receiver::bind_socket() {
  const auto require = [this](bool done) {
    if (done) return;
    throw Error("cannot listen for markers in " + dir_ + ": " + os::error_text(errno),
                "check that the folder is writable and can hold sockets");
  };
  struct stat folder {};
  folder_.reset(open(dir_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  require(folder_ && fstat(folder_.get(), &folder) == 0);
  owner_ = folder.st_uid;
  latest_ = os::monotonic_now();

  socket_.reset(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  require(socket_ && set_option(fd(), SO_PASSCRED, 1) && set_option(fd(), SO_TIMESTAMPNS, 1));
  set_option(fd(), kPassRightsOption, 0);

  // An address holds about 100 bytes, so the folder is named by its descriptor.
  const std::string path = "/proc/self/fd/" + std::to_string(folder_.get()) + "/" PMCSAMPLE_MARKER_SOCKET;
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(static_cast<char*>(address.sun_path), sizeof address.sun_path - 1);
  unlinkat(folder_.get(), PMCSAMPLE_MARKER_SOCKET, 0);
  require(bind(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  require(fchmodat(folder_.get(), PMCSAMPLE_MARKER_SOCKET, kAnyoneWrites, AT_SYMLINK_NOFOLLOW) == 0);
}

std::string Receiver::environment() const {
  return "PMCSAMPLE_DIR=" + dir_;
}

Delivery Receiver::drain(const std::function<void(const Marker&)>& observe) {
  Delivery delivery;
  for (int taken = 0; taken < kMostPerDrain; ++taken) {
    const std::optional<Envelope> envelope = receive_envelope(fd());
    if (!envelope) break;
    std::optional<Datagram> datagram = parse_datagram(envelope->bytes);
    const uid_t uid = envelope->sender.uid;
    const bool trusted = uid == 0 || uid == owner_;
    // A private socket's waiting senders can go no faster than we do, and each must be heard.
    const bool unlimited = private_ && observe && trusted && datagram && datagram->waits;
    const Nanos now = os::monotonic_now();
    const bool admitted = datagram && (unlimited || limit_.admit(uid, trusted, now));
    delivery.dropped += (admitted ? 0 : 1) + (datagram ? datagram->lost : 0);
    if (admitted) {
      // The kernel's stamp is on the wall clock, which may have stepped since.
      const WallTime wall = os::wall_now();
      latest_ = std::clamp(now - (wall - envelope->sent), latest_, now);
      Marker& marker = datagram->marker;
      marker.time = wall - (now - latest_);
      marker.pid = static_cast<std::uint32_t>(envelope->sender.pid);
      marker.uid = uid;
      marker.trusted = trusted;
      if (observe) observe(marker);
      delivery.arrivals.push_back({latest_, std::move(marker)});
    }
    if (datagram && datagram->waits) reply(fd(), *envelope, !admitted);
  }
  return delivery;
}

}  // namespace pmc::markers
