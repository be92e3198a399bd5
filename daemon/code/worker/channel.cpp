// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace pmc::code {
namespace {

struct Envelope {
  MessageKind kind;
  std::uint32_t size;
};

struct ControlBuffer {
  alignas(cmsghdr) char bytes[CMSG_SPACE(Message::kMostDescriptors * sizeof(int))] = {};
};

void attach(msghdr& header, ControlBuffer& buffer, std::span<const Descriptor> descriptors) {
  header.msg_control = buffer.bytes;
  header.msg_controllen = CMSG_SPACE(descriptors.size() * sizeof(int));
  cmsghdr* control = CMSG_FIRSTHDR(&header);
  *control = {CMSG_LEN(descriptors.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  for (std::size_t index = 0; index < descriptors.size(); ++index) {
    const int fd = descriptors[index].get();
    std::memcpy(CMSG_DATA(control) + index * sizeof fd, &fd, sizeof fd);
  }
}

void take_attached(msghdr& header, std::vector<Descriptor>& descriptors) {
  for (cmsghdr* control = CMSG_FIRSTHDR(&header); control != nullptr;
       control = CMSG_NXTHDR(&header, control)) {
    if (control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= control->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(control) + at, sizeof fd);
      descriptors.emplace_back(os::Fd(fd));
    }
  }
}

}  // namespace

void Channel::send(MessageKind kind, const Message& message) {
  if (message.bytes.size() > UINT32_MAX || message.descriptors.size() > Message::kMostDescriptors)
    throw MessageTooLong();
  const Envelope envelope{kind, static_cast<std::uint32_t>(message.bytes.size())};
  write({reinterpret_cast<const char*>(&envelope), sizeof envelope}, message.bytes, message.descriptors);
}

Channel::Received Channel::receive(std::size_t most_bytes) {
  Envelope envelope{};
  Message message;
  read(&envelope, sizeof envelope, message.descriptors);
  if (envelope.size > most_bytes) throw MessageTooLong();
  message.bytes.resize(envelope.size);
  read(message.bytes.data(), envelope.size, message.descriptors);
  return {envelope.kind, std::move(message)};
}

void Channel::write(std::string_view first, std::string_view second,
                    std::span<const Descriptor> descriptors) {
  while (!first.empty() || !second.empty()) {
    iovec parts[] = {{const_cast<char*>(first.data()), first.size()},
                     {const_cast<char*>(second.data()), second.size()}};
    msghdr header{.msg_iov = parts, .msg_iovlen = std::size(parts)};
    ControlBuffer buffer;
    if (!descriptors.empty()) attach(header, buffer, descriptors);
    const ssize_t sent = sendmsg(socket_, &header, MSG_NOSIGNAL | (wait_ ? MSG_DONTWAIT : 0));
    if (sent < 0) {
      handle_failure(POLLOUT);
      continue;
    }
    descriptors = {};
    const std::size_t of_first = std::min<std::size_t>(sent, first.size());
    first.remove_prefix(of_first);
    second.remove_prefix(sent - of_first);
  }
}

void Channel::read(void* into, std::size_t size, std::vector<Descriptor>& descriptors) {
  for (std::size_t done = 0; done < size;) {
    iovec part{static_cast<char*>(into) + done, size - done};
    ControlBuffer buffer;
    msghdr header{
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = buffer.bytes, .msg_controllen = sizeof buffer};
    const ssize_t got = recvmsg(socket_, &header, MSG_CMSG_CLOEXEC | (wait_ ? MSG_DONTWAIT : 0));
    if (got == 0) throw ChannelClosed();
    if (got < 0) {
      handle_failure(POLLIN);
      continue;
    }
    take_attached(header, descriptors);
    if ((header.msg_flags & MSG_CTRUNC) != 0 || descriptors.size() > Message::kMostDescriptors)
      throw BadMessage();
    done += got;
  }
}

void Channel::handle_failure(short events) {
  if (errno == EINTR) return;
  if (errno != EAGAIN || !wait_) throw ChannelClosed();
  wait_(events);
}

}  // namespace pmc::code
