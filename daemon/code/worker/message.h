// SPDX-License-Identifier: GPL-2.0-or-later
// How values become the bytes and descriptors that pass between a client and a symbolizer process.
//
// A message holds numbers, strings, Descriptors, optionals, vectors, pairs and maps, and structs whose
// fields PMC_MESSAGE lists. Both ends are one build on one machine, so numbers keep their native form.
#pragma once

#include <concepts>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/byte_cursor.h"
#include "base/os/fd.h"

/// Lists the fields of a struct, in the namespace pmc::code. They are bound by place, so a new one does not
/// compile until it is listed.
#define PMC_MESSAGE(Struct, ...)                                    \
  template <typename Whole, typename Coder>                         \
  requires std::same_as<std::remove_const_t<Whole>, Struct>         \
  void message_fields(Whole& whole_message, Coder& message_coder) { \
    auto& [__VA_ARGS__] = whole_message;                            \
    message_coder(__VA_ARGS__);                                     \
  }

namespace pmc::code {

/// An open file in a message, or none. Copies share it.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(os::Fd file) : fd_(file.get()), owned_(std::make_shared<os::Fd>(std::move(file))) {}
  /// It must stay open for as long as the result is used.
  static Descriptor borrow(int fd) {
    Descriptor borrowed;
    borrowed.fd_ = fd;
    return borrowed;
  }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  /// Another descriptor for the same file, which outlasts the message.
  [[nodiscard]] os::Fd duplicate() const;

 private:
  int fd_ = -1;
  std::shared_ptr<const os::Fd> owned_;
};

struct Message {
  static constexpr std::size_t kMostDescriptors = 8;

  std::string bytes;
  std::vector<Descriptor> descriptors;
};

/// A vector of these is copied in one piece. A struct of integers without padding joins by specialising it.
template <typename T>
inline constexpr bool kPlainBytes = std::is_integral_v<T> && !std::same_as<T, bool>;

class MessageWriter {
 public:
  void operator()(const auto&... values) { (put(values), ...); }
  Message finish() && { return std::move(message_); }

 private:
  template <typename T>
  void put(const T& value) {
    if constexpr (kPlainBytes<T> || std::is_enum_v<T> || std::same_as<T, bool>) {
      message_.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (!std::is_empty_v<T>) {
      message_fields(value, *this);
    }
  }
  void put(const std::string& text) {
    put_count(text.size());
    message_.bytes += text;
  }
  void put(const Descriptor& descriptor) {
    put(static_cast<bool>(descriptor));
    if (descriptor) message_.descriptors.push_back(descriptor);
  }
  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <typename First, typename Second>
  void put(const std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename T>
  void put(const std::vector<T>& values) {
    put_count(values.size());
    if constexpr (kPlainBytes<T>) {
      static_assert(std::has_unique_object_representations_v<T>);
      message_.bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    } else {
      for (const T& value : values) put(value);
    }
  }
  template <typename Key, typename Value>
  void put(const std::map<Key, Value>& entries) {
    put_count(entries.size());
    for (const auto& entry : entries) put(entry);
  }
  void put_count(std::size_t count) { put(static_cast<std::uint32_t>(count)); }

  Message message_;
};

/// Takes any bytes. An enumeration may come out with any value of its underlying type.
class MessageReader {
 public:
  /// The elements of all vectors and maps together may take `room` bytes of memory.
  MessageReader(const Message& message, std::size_t room)
      : cursor_(message.bytes), descriptors_(message.descriptors), room_(room) {}

  void operator()(auto&... values) { (take(values), ...); }
  /// Whether all was well formed, and nothing is left over.
  [[nodiscard]] bool finished() const { return cursor_.ok() && cursor_.at_end() && descriptors_.empty(); }

 private:
  template <typename T>
  void take(T& value) {
    if constexpr (kPlainBytes<T> || std::is_enum_v<T>) {
      value = cursor_.take<T>();
    } else if constexpr (!std::is_empty_v<T>) {
      message_fields(value, *this);
    }
  }
  void take(bool& value) { value = take_flag(); }
  void take(std::string& text) { text = cursor_.take_text(cursor_.take<std::uint32_t>()); }
  void take(Descriptor& descriptor) {
    if (!take_flag()) return;
    if (descriptors_.empty()) return cursor_.fail();
    descriptor = descriptors_.front();
    descriptors_ = descriptors_.subspan(1);
  }
  template <typename T>
  void take(std::optional<T>& value) {
    if (take_flag()) take(value.emplace(T()));
  }
  template <typename First, typename Second>
  void take(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename T>
  void take(std::vector<T>& values) {
    const std::size_t count = take_count(sizeof(T));
    if constexpr (kPlainBytes<T>) {
      const ByteSpan bytes = cursor_.take_bytes(count * sizeof(T));
      values.resize(bytes.size() / sizeof(T));
      if (!bytes.empty()) std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
    } else {
      values.resize(count);
      for (T& value : values) take(value);
    }
  }
  template <typename Key, typename Value>
  void take(std::map<Key, Value>& entries) {
    constexpr std::size_t kNodeLinks = 4 * sizeof(void*);
    for (std::size_t left = take_count(kNodeLinks + sizeof(Key) + sizeof(Value)); left > 0; --left) {
      std::pair<Key, Value> entry;
      take(entry);
      if (!entries.insert(std::move(entry)).second) return cursor_.fail();
    }
  }
  bool take_flag() {
    const std::uint8_t flag = cursor_.take_byte();
    if (flag > 1) cursor_.fail();
    return flag == 1;
  }
  std::size_t take_count(std::size_t element_size) {
    const std::size_t count = cursor_.take<std::uint32_t>();
    if (count > cursor_.left() || count > room_ / element_size) {
      cursor_.fail();
      return 0;
    }
    room_ -= count * element_size;
    return count;
  }

  ByteCursor cursor_;
  std::span<const Descriptor> descriptors_;
  std::size_t room_;
};

Message encode(const auto&... values) {
  MessageWriter writer;
  writer(values...);
  return std::move(writer).finish();
}

/// Nothing unless the message is exactly one T, whose elements fit in `room` bytes.
template <typename T>
std::optional<T> decode(const Message& message, std::size_t room) {
  T value{};
  MessageReader reader(message, room);
  reader(value);
  if (!reader.finished()) return std::nullopt;
  return value;
}

}  // namespace pmc::code
