// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/scratch.h"

#include <fcntl.h>

#include <cstdlib>

#include "base/os/file.h"

namespace pmc::symbols {
namespace {

constexpr std::uint64_t kSpillAbove = 256U << 10U;
constexpr std::uint64_t kMostInMemory = 32U << 20U;
constexpr std::uint64_t kMostInFile = 1U << 30U;

/// /tmp comes last, since it is often in memory.
os::Fd open_nameless_file() {
  const std::initializer_list<const char*> folders{secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
  for (const char* folder : folders) {
    if (folder == nullptr) continue;
    if (os::Fd file{open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)}) return file;
  }
  return {};
}

}  // namespace

void Scratch::append(std::string_view bytes) {
  pending_ += bytes;
  if (pending_.size() > kSpillAbove && !memory_only_) spill();
  if (size() > kMostInFile) throw BadFile("has more than 1 GiB of names or tables");
  if (pending_.size() > kMostInMemory) throw BadFile(kNoRoomForScratch);
}

void Scratch::append(const Bytes& bytes) {
  if (bytes.size() > kMostInFile) throw BadFile("has more than 1 GiB of names or tables");
  bytes.each_piece([this](std::string_view piece) { append(piece); });
}

void Scratch::spill() {
  if (!file_) file_ = open_nameless_file();
  if (file_ && os::write_all(file_.get(), pending_)) {
    written_ += pending_.size();
    pending_.clear();
    return;
  }
  if (written_ > kMostInMemory) throw BadFile(kNoRoomForScratch);
  pending_.insert(0, Bytes(std::move(file_)).text(0, written_));
  written_ = 0;
  memory_only_ = true;
}

Bytes Scratch::so_far() {
  if (file_) spill();
  return file_ ? Bytes(os::Fd(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0))) : Bytes(pending_);
}

Bytes Scratch::finish() && {
  if (file_) spill();
  if (file_) return Bytes(std::move(file_));
  pending_.shrink_to_fit();
  return Bytes(std::move(pending_));
}

}  // namespace pmc::symbols
