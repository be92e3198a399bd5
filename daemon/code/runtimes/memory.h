// SPDX-License-Identifier: GPL-2.0-or-later
// The memory that the steps through a runtime's frames read: a process's, or a copy of its stack.
#pragma once

#include <linux/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_cursor.h"

/// As <pmcsample/runtime_step.h> asks for.
struct pmcs_reader {
  virtual bool read(std::uint64_t address, void* to, std::size_t bytes) = 0;

 protected:
  ~pmcs_reader() = default;
};

inline bool pmcs_read(pmcs_reader* reader, __u64 address, void* to, __u32 bytes) {
  return reader->read(address, to, bytes);
}

namespace pmc::runtimes {

/// A stretch of addresses.
struct Span {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool contains(std::uint64_t address) const { return address >= start && address < end; }
};

class Memory : public pmcs_reader {
 public:
  /// It is 0 if it cannot be read.
  template <typename T = std::uint64_t>
  T get(std::uint64_t address) {
    T value{};
    return read(address, &value, sizeof value) ? value : T{};
  }
  std::optional<std::string> bytes(std::uint64_t address, std::size_t count);
  /// Up to its NUL, the first byte that cannot be read, or `most` bytes.
  std::string c_string(std::uint64_t address, std::size_t most);
  /// Later reads see what is there by then.
  virtual void refresh() {}

 protected:
  ~Memory() = default;
};

/// Bytes that lay at an address.
class MemoryCopy final : public Memory {
 public:
  MemoryCopy(std::uint64_t address, ByteSpan copy) : address_(address), copy_(copy) {}

  bool read(std::uint64_t address, void* to, std::size_t bytes) override;
  [[nodiscard]] Span span() const { return {address_, address_ + copy_.size()}; }
  [[nodiscard]] ByteSpan copy() const { return copy_; }

 private:
  std::uint64_t address_;
  ByteSpan copy_;
};

/// A running process's, through a descriptor of /proc/PID/mem. It remembers what it has read lately.
class ProcessMemory final : public Memory {
 public:
  explicit ProcessMemory(int fd) : fd_(fd) {}

  bool read(std::uint64_t address, void* to, std::size_t bytes) override;
  void refresh() override;
  /// Whether a read has found that the process has ended, or runs another program.
  [[nodiscard]] bool has_ended() const { return ended_; }

 private:
  static constexpr std::size_t kLineBytes = 1024;
  static constexpr std::size_t kLines = 512;
  static constexpr std::uint64_t kNoLine = 1;
  struct Line {
    std::uint64_t address = kNoLine;
    bool readable = false;
    std::array<std::byte, kLineBytes> bytes;
  };

  int fd_;
  bool ended_ = false;
  std::vector<Line> lines_{kLines};
};

}  // namespace pmc::runtimes
