// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace pmc::os {

/// Owns a writable mapping that is shared with the kernel. It is empty, with errno set, on failure.
class SharedMap {
 public:
  SharedMap() = default;
  SharedMap(int fd, std::size_t bytes, std::uint64_t offset) : bytes_(bytes) {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, static_cast<off_t>(offset));
    if (start != MAP_FAILED) start_ = static_cast<std::byte*>(start);
  }
  SharedMap(SharedMap&& other) noexcept { *this = std::move(other); }
  SharedMap& operator=(SharedMap&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~SharedMap() {
    if (start_ != nullptr) munmap(start_, bytes_);
  }

  explicit operator bool() const { return start_ != nullptr; }
  [[nodiscard]] std::byte* data() const { return start_; }

 private:
  std::byte* start_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace pmc::os
