// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/scratch.h"

#include <fcntl.h>

#include <cstdlib>

#include "base/os/file.h"

namespace pmc::symbols {
namespace {

constexpr const char* kTooMuchScratch = "has more than 1 GiB of names and tables";

}  // namespace

os::Fd open_scratch_file() {
  // /tmp comes last, since it is often in memory.
  const std::initializer_list<const char*> folders{secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
  for (const char* folder : folders) {
    if (folder == nullptr) continue;
    if (os::Fd file{open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)}) return file;
  }
  return {};
}

void Scratch::append(std::string_view bytes) {
  if (size() + bytes.size() > kMostInFile) throw BadFile(kTooMuchScratch);
  pending_ += bytes;
  if (pending_.size() > (written_ == 0 ? spill_above_ : Bytes::kPiece - 1) && !memory_only_) spill();
  if (pending_.size() > kMostInMemory) throw BadFile(kNoRoomForScratch);
}

void Scratch::append(const Bytes& bytes) {
  if (bytes.size() > kMostInFile) throw BadFile(kTooMuchScratch);
  bytes.each_piece([this](std::string_view piece) { append(piece); });
}

Bytes Scratch::written() const {
  return Bytes::of_borrowed(fd_, start_ + written_).slice(start_, written_);
}

void Scratch::spill() {
  if (written_ == 0) {
    if (!work_file_) own_file_ = open_scratch_file();
    fd_ = work_file_ ? work_file_() : own_file_.get();
    start_ = std::max<off_t>(lseek(fd_, 0, SEEK_END), 0);
  }
  if (lseek(fd_, static_cast<off_t>(start_ + written_), SEEK_SET) >= 0 && os::write_all(fd_, pending_)) {
    written_ += pending_.size();
    pending_.clear();
    return;
  }
  if (size() > kMostInMemory) throw BadFile(kNoRoomForScratch);
  pending_.insert(0, written().text(0, written_));
  written_ = 0;
  own_file_.reset();
  memory_only_ = true;
}

Bytes Scratch::finish() && {
  if (written_ > 0) spill();
  if (written_ > 0) return work_file_ ? written() : Bytes(std::move(own_file_), written_);
  pending_.shrink_to_fit();
  return Bytes(std::move(pending_));
}

}  // namespace pmc::symbols
