// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/loss_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <sstream>

#include "base/os/fd.h"
#include "base/os/file.h"
#include "store/local/folder.h"
#include "store/raw/packed_window.h"

namespace pmc::store {
namespace {

// The file has a line with these words, the run's ID and a size, then a packed window of that size, and then
// zeros.
constexpr std::string_view kLossFileOpening = "pmcsample-losses";
constexpr std::size_t kLossFileSize = 8192;
constexpr const char* kSpareFolder = "/run/pmcsample";

std::string loss_record(RunId run, const std::string& packed) {
  return fmt::format("{} {} {}\n", kLossFileOpening, run, packed.size()) + packed;
}

std::string read_loss_file(const os::Fd& file) {
  std::string bytes(kLossFileSize, '\0');
  bytes.resize(std::max<ssize_t>(0, pread(file.get(), bytes.data(), bytes.size(), 0)));
  return bytes;
}

/// None if somebody else's file has that name.
os::Fd open_loss_file(const std::string& path, int flags) {
  os::Fd file(open(path.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, kFileMode));
  struct stat status {};
  const bool ours = file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                    status.st_nlink == 1 && status.st_uid == geteuid() &&
                    (status.st_size == 0 || read_loss_file(file).starts_with(kLossFileOpening));
  return ours ? std::move(file) : os::Fd();
}

bool write_loss_file(const std::string& path, std::string record) {
  const os::Fd file = open_loss_file(path, O_RDWR | O_CREAT);
  if (!file) return false;
  const bool fresh = read_loss_file(file).empty();
  // Btrfs overwrites in place only if it is told so while the file is empty.
  if (int flags = 0; fresh && ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0) {
    flags |= FS_NOCOW_FL;
    ioctl(file.get(), FS_IOC_SETFLAGS, &flags);
  }
  record.resize(kLossFileSize, '\0');
  if (os::write_all(file.get(), record) && fdatasync(file.get()) == 0) return true;
  if (fresh) unlink(path.c_str());
  return false;
}

std::optional<LossFile::Saved> load_losses(const std::string& path) {
  const std::string bytes = read_loss_file(open_loss_file(path, O_RDONLY));
  std::string opening;
  RunId id = kNoRun;
  std::size_t size = 0;
  if (!(std::istringstream(bytes) >> opening >> id >> size) || size == 0) return std::nullopt;
  try {
    auto [run, losses] = raw::unpack_window(bytes.substr(bytes.find('\n') + 1, size));
    return LossFile::Saved{{id, std::move(run)}, std::move(losses)};
  } catch (const std::exception&) {
    return std::nullopt;  // It is torn, or from another release.
  }
}

}  // namespace

std::string LossFile::spare_path() const {
  return fmt::format("{}/losses-{:x}", kSpareFolder, std::hash<std::string>()(dir_));
}

void LossFile::prepare() const {
  if (regular_file_size(path()).value_or(0) == 0) write_loss_file(path(), loss_record(kNoRun, ""));
}

bool LossFile::save(const StoredRun& run, const Window& losses) const {
  Window kept{.from = losses.from,
              .events = losses.events,
              .markers = losses.markers,
              .counters = losses.counters,
              .gaps = losses.gaps};
  std::string record = loss_record(run.id, raw::pack_window(run.run, kept));
  while (record.size() > kLossFileSize && !kept.markers.empty()) {
    // Any user may send markers, so the trusted ones are the last to go.
    std::size_t dropped = std::erase_if(kept.markers, [](const Marker& marker) { return !marker.trusted; });
    if (dropped == 0) {
      dropped = (kept.markers.size() + 1) / 2;
      kept.markers.resize(kept.markers.size() - dropped);
    }
    kept.counters.markers_dropped += dropped;
    record = loss_record(run.id, raw::pack_window(run.run, kept));
  }
  if (record.size() > kLossFileSize) return false;
  if (write_loss_file(path(), record)) {
    unlink(spare_path().c_str());
    return true;
  }
  mkdir(kSpareFolder, S_IRWXU);
  return write_loss_file(spare_path(), record);
}

std::optional<LossFile::Saved> LossFile::load() const {
  std::optional<Saved> newer = load_losses(spare_path());
  return newer ? std::move(newer) : load_losses(path());
}

std::uint64_t LossFile::size() const {
  return regular_file_size(path()) == kLossFileSize ? kLossFileSize : 0;
}

void LossFile::clear() const {
  write_loss_file(path(), loss_record(kNoRun, ""));
  unlink(spare_path().c_str());
}

}  // namespace pmc::store
