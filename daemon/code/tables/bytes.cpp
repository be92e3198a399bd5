// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/bytes.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/os/file.h"

namespace pmc::symbols {

Bytes::Bytes(std::string memory) {
  const auto kept = std::make_shared<const std::string>(std::move(memory));
  *this = Bytes(*kept, kept);
}

Bytes::Bytes(os::Fd file) : Bytes(std::move(file), 0) {
  struct stat status {};
  if (fstat(fd_, &status) == 0) size_ = status.st_size;
}

Bytes Bytes::of_borrowed(int file, std::uint64_t size) {
  Bytes bytes;
  bytes.fd_ = file;
  bytes.size_ = size;
  return bytes;
}

std::uint64_t Bytes::next_data(std::uint64_t offset) const {
  if (fd_ < 0 || offset >= size_) return std::min(offset, size_);
  const off_t found = lseek(fd_, static_cast<off_t>(start_ + offset), SEEK_DATA);
  if (found < 0) return errno == ENXIO ? size_ : offset;
  return std::clamp<std::uint64_t>(found - start_, offset, size_);
}

void Bytes::check(std::uint64_t offset, std::uint64_t size) const {
  if (offset > size_ || size > size_ - offset) throw BadFile("is cut short or malformed");
}

Bytes Bytes::slice(std::uint64_t offset, std::uint64_t size) const {
  check(offset, size);
  Bytes part = *this;
  part.start_ += offset;
  part.size_ = size;
  return part;
}

void Bytes::read(std::uint64_t offset, void* into, std::size_t size) const {
  check(offset, size);
  if (size == 0) return;
  if (memory_ != nullptr) {
    std::memcpy(into, memory_ + start_ + offset, size);
    return;
  }
  for (std::size_t done = 0; done < size;) {
    const ssize_t got =
        pread(fd(), static_cast<char*>(into) + done, size - done, static_cast<off_t>(start_ + offset + done));
    if (got == 0) throw BadFile("shrank while it was read");
    if (got < 0 && errno != EINTR) throw BadFile("cannot be read (" + os::error_text(errno) + ")");
    done += std::max<ssize_t>(got, 0);
  }
}

std::string Bytes::text(std::uint64_t offset, std::size_t size) const {
  check(offset, size);
  std::string result(size, '\0');
  read(offset, result.data(), size);
  return result;
}

std::string Bytes::c_string(std::uint64_t offset, std::size_t most) const {
  std::string result;
  for (std::uint64_t step = 256; offset < size_ && result.size() < most; offset += step, step *= 4) {
    const std::string piece = text(offset, std::min({step, size_ - offset, most - result.size()}));
    const std::size_t end = piece.find('\0');
    result.append(piece, 0, end);
    if (end != std::string::npos) break;
  }
  return result;
}

void ReadBuffer::refill(std::uint64_t offset, std::size_t least) {
  constexpr std::uint64_t kBuffer = 16384;
  const std::uint64_t left = bytes_.size() - std::min(offset, bytes_.size());
  buffer_ = bytes_.text(offset, std::max<std::uint64_t>(least, std::min(kBuffer, left)));
  start_ = offset;
}

}  // namespace pmc::symbols
