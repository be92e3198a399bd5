// SPDX-License-Identifier: GPL-2.0-or-later
// Checked reading of files that anyone may have made. Nothing is mapped, so a file that shrinks
// causes an exception and never a signal.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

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
  /// The whole file, at its present size.
  explicit Bytes(os::Fd file);
  Bytes(os::Fd file, std::uint64_t size)
      : file_(std::make_shared<const os::Fd>(std::move(file))), size_(size) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// The file behind it, or -1.
  [[nodiscard]] int fd() const { return file_ ? file_->get() : -1; }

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

  /// The string at `offset`, up to its NUL, the end or kLongestName. Empty past the end.
  [[nodiscard]] std::string c_string(std::uint64_t offset) const;

  /// Calls `use(std::string_view)` on each piece in turn.
  template <typename Use>
  void each_piece(Use use) const {
    for (std::uint64_t at = 0; at < size_; at += kPiece) use(text(at, std::min(kPiece, size_ - at)));
  }

  static constexpr std::size_t kLongestName = 16384;
  static constexpr std::uint64_t kPiece = 65536;

 private:
  void check(std::uint64_t offset, std::uint64_t size) const;

  std::shared_ptr<const os::Fd> file_;
  std::shared_ptr<const std::string> memory_;
  std::uint64_t start_ = 0;
  std::uint64_t size_ = 0;
};

/// Reads little-endian values in sequence, through a buffer. Throws BadFile at the end.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : bytes_(std::move(bytes)) {}

  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] std::uint64_t left() const {
    return position_ < bytes_.size() ? bytes_.size() - position_ : 0;
  }
  void seek(std::uint64_t position) { position_ = position; }

  template <typename T>
  T take() {
    T value;
    std::memcpy(&value, advance(sizeof value), sizeof value);
    return value;
  }
  std::uint64_t take_word(bool wide) { return wide ? take<std::uint64_t>() : take<std::uint32_t>(); }
  std::uint64_t take_leb128();
  /// Up to a NUL, or `longest` bytes.
  std::string take_c_string(std::size_t longest);

 private:
  const char* advance(std::size_t size) {
    const std::uint64_t inside = position_ - buffered_from_;
    const bool buffered = inside < buffer_.size() && size <= buffer_.size() - inside;
    if (!buffered) refill(size);
    position_ += size;
    return buffer_.data() + (buffered ? inside : 0);
  }
  void refill(std::size_t least);

  Bytes bytes_;
  std::string buffer_;
  std::uint64_t buffered_from_ = 0;
  std::uint64_t position_ = 0;
};

/// Lower-case hexadecimal digits, two a byte.
std::string to_hex(std::string_view bytes);

}  // namespace pmc::symbols
