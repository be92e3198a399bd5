// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/runtimes/memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/model/index.h"

namespace pmc::runtimes {

std::optional<std::string> Memory::bytes(std::uint64_t address, std::size_t count) {
  std::string found(count, '\0');
  return read(address, found.data(), count) ? std::optional(std::move(found)) : std::nullopt;
}

std::string Memory::c_string(std::uint64_t address, std::size_t most) {
  std::string found;
  for (char next = 0; found.size() < most && (next = get<char>(address + found.size())) != 0;) found += next;
  return found;
}

bool MemoryCopy::read(std::uint64_t address, void* to, std::size_t bytes) {
  const std::uint64_t offset = address - address_;
  if (offset > copy_.size() || bytes > copy_.size() - offset) return false;
  std::ranges::copy(copy_.subspan(offset, bytes), static_cast<std::byte*>(to));
  return true;
}

bool ProcessMemory::read(std::uint64_t address, void* to, std::size_t bytes) {
  for (auto* next = static_cast<std::byte*>(to); bytes > 0;) {
    const std::uint64_t start = address / kLineBytes * kLineBytes;
    Line& line = lines_[mix(0, start) % kLines];
    if (line.address != start) {
      const ssize_t got = pread(fd_, line.bytes.data(), kLineBytes, static_cast<off_t>(start));
      line.address = start;
      line.readable = got == kLineBytes;
      ended_ = ended_ || got == 0;
    }
    if (!line.readable) return false;
    const std::size_t part = std::min(bytes, kLineBytes - (address - start));
    next = std::copy_n(&line.bytes.at(address - start), part, next);
    address += part;
    bytes -= part;
  }
  return true;
}

void ProcessMemory::refresh() {
  for (Line& line : lines_) line.address = kNoLine;
}

}  // namespace pmc::runtimes
