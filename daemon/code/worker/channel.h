// SPDX-License-Identifier: GPL-2.0-or-later
// Carries messages and their descriptors over a Unix stream socket.
#pragma once

#include <functional>

#include "base/model/error.h"
#include "code/worker/protocol.h"

namespace pmc::code {

/// The other end has closed the socket.
class ChannelClosed : public Error {
 public:
  ChannelClosed() : Error("the socket is closed") {}
};

/// The other end has sent what the protocol does not allow.
class BadMessage : public Error {
 public:
  BadMessage() : Error("a message is malformed") {}
};

/// A message has more bytes than the receiver allows.
class MessageTooLong : public BadMessage {};

/// Its members throw the errors above, after which it is of no more use.
class Channel {
 public:
  /// Returns once the socket may be ready for these events of poll(), or throws.
  using Wait = std::function<void(short events)>;

  struct Received {
    MessageKind kind = MessageKind::hello;
    Message message;
  };

  /// The socket is borrowed. Without `wait`, the members block.
  explicit Channel(int socket, Wait wait = {}) : socket_(socket), wait_(std::move(wait)) {}

  void send(MessageKind kind, const Message& message);
  Received receive(std::size_t most_bytes);

  /// Receives a message that must be of this kind, and no longer than kLongestNote.
  template <typename T>
  T expect(MessageKind kind) {
    const Received received = receive(kLongestNote);
    std::optional<T> value = decode<T>(received.message, kLongestNote);
    if (received.kind != kind || !value) throw BadMessage();
    return std::move(*value);
  }

 private:
  void write(std::string_view first, std::string_view second, std::span<const Descriptor> descriptors);
  void read(void* into, std::size_t size, std::vector<Descriptor>& descriptors);
  void handle_failure(short events);

  int socket_;
  Wait wait_;
};

}  // namespace pmc::code
