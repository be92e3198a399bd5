// SPDX-License-Identifier: GPL-2.0-or-later
// Checked reading of files that anyone may have made. Nothing is mapped, so a file that shrinks
// causes an exception and never a signal.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/byte_cursor.h"
#include "base/model/error.h"
#include "base/os/fd.h"

namespace pmc::symbols {

/// A file is cut short, malformed or beyond a limit. The text completes "the file ...".
class BadFile : public Error {
 public:
  using Error::Error;
};

/// A stretch of a file or of memory. Copies share what lies behind it.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string memory);
  /// Memory that lasts as long as `owner`.
  Bytes(std::string_view memory, std::shared_ptr<const void> owner)
      : memory_(memory.data()), owner_(std::move(owner)), size_(memory.size()) {}
  /// The whole file, at its present size.
  explicit Bytes(os::Fd file);
  Bytes(os::Fd file, std::uint64_t size)
      : fd_(file.get()), owner_(std::make_shared<const os::Fd>(std::move(file))), size_(size) {}
  /// The descriptor must stay open for as long as it is read.
  static Bytes of_borrowed(int file, std::uint64_t size);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// The file behind it, or -1.
  [[nodiscard]] int fd() const { return fd_; }
  /// Where it begins in that file.
  [[nodiscard]] std::uint64_t start() const { return start_; }
  /// The first offset from this one on that is in no hole of a sparse file, or else size().
  [[nodiscard]] std::uint64_t next_data(std::uint64_t offset) const;

  // These throw BadFile if they would pass the end.
  [[nodiscard]] Bytes slice(std::uint64_t offset, std::uint64_t size) const;
  void read(std::uint64_t offset, void* into, std::size_t size) const;
  [[nodiscard]] std::string text(std::uint64_t offset, std::size_t size) const;
  template <typename T>
  [[nodiscard]] T get(std::uint64_t offset) const {
    T value;
    read(offset, &value, sizeof value);
    return value;
  }

  /// The string at `offset`, up to its NUL, the end or `most` bytes. Empty past the end.
  [[nodiscard]] std::string c_string(std::uint64_t offset, std::size_t most = kLongestName) const;

  /// Calls `use(std::string_view)` on each piece in turn.
  template <typename Use>
  void each_piece(Use use) const {
    for (std::uint64_t at = 0; at < size_; at += kPiece) use(text(at, std::min(kPiece, size_ - at)));
  }

  static constexpr std::size_t kLongestName = 65536;
  static constexpr std::uint64_t kPiece = 65536;

 private:
  void check(std::uint64_t offset, std::uint64_t size) const;

  int fd_ = -1;
  const char* memory_ = nullptr;
  std::shared_ptr<const void> owner_;  ///< Of the file or the memory. Null if the file is borrowed.
  std::uint64_t start_ = 0;
  std::uint64_t size_ = 0;
};

/// For many small reads that lie near each other, which then cost one system call.
class ReadBuffer {
 public:
  explicit ReadBuffer(Bytes bytes) : bytes_(std::move(bytes)) {}

  /// The result is valid until the next call. Throws BadFile if it would pass the end.
  ByteSpan read(std::uint64_t offset, std::size_t size) {
    const std::uint64_t inside = offset - start_;
    if (inside > buffer_.size() || size > buffer_.size() - inside) refill(offset, size);
    return std::as_bytes(std::span(buffer_)).subspan(offset - start_, size);
  }
  template <typename T>
  T get(std::uint64_t offset) {
    return ByteCursor(read(offset, sizeof(T))).take<T>();
  }

 private:
  void refill(std::uint64_t offset, std::size_t least);

  Bytes bytes_;
  std::string buffer_;
  std::uint64_t start_ = 0;
};

}  // namespace pmc::symbols
