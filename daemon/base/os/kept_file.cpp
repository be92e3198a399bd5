// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/kept_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <system_error>
#include <vector>

#include "base/os/clock.h"
#include "base/os/quiet_thread.h"

namespace pmc::os {
namespace {

/// Closes files in the background, with a thread for each filesystem that has some.
class Closer {
 public:
  static Closer& instance() {
    static auto* const closer = new Closer;  // Its threads may outlive main().
    return *closer;
  }

  void close(dev_t device, Fd file) {
    const std::lock_guard lock(mutex_);
    Filesystem& filesystem = filesystems_[device];
    filesystem.files.push_back(std::move(file));
    ++unclosed_;
    filesystem.wanted.notify_one();
    try {
      if (!filesystem.has_thread) quiet_thread("pmc-close", [this, device] { serve(device); }).detach();
      filesystem.has_thread = true;
    } catch (const std::system_error&) {
      filesystem.has_thread = false;  // The next file tries again.
    }
  }

  bool hangs(dev_t device) {
    const std::lock_guard lock(mutex_);
    const auto found = filesystems_.find(device);
    return found != filesystems_.end() && monotonic_now() - found->second.closing_since > kHungAfter;
  }

  std::size_t unclosed() {
    const std::lock_guard lock(mutex_);
    return unclosed_;
  }

 private:
  static constexpr Nanos kHungAfter = 2 * kSecond;
  static constexpr std::chrono::seconds kLongestIdle{2};

  struct Filesystem {
    std::vector<Fd> files;
    std::condition_variable wanted;
    Nanos closing_since = INT64_MAX;
    bool has_thread = false;
  };

  void serve(dev_t device) {
    std::unique_lock lock(mutex_);
    Filesystem& filesystem = filesystems_.at(device);
    while (filesystem.wanted.wait_for(lock, kLongestIdle, [&] { return !filesystem.files.empty(); })) {
      Fd file = std::move(filesystem.files.back());
      filesystem.files.pop_back();
      filesystem.closing_since = monotonic_now();
      lock.unlock();
      file.reset();
      lock.lock();
      filesystem.closing_since = INT64_MAX;
      --unclosed_;
    }
    filesystems_.erase(device);
  }

  std::mutex mutex_;
  std::map<dev_t, Filesystem> filesystems_;
  std::size_t unclosed_ = 0;
};

}  // namespace

// FUSE, and an overlay on top of it, have no block device.
std::shared_ptr<const Fd> keep_open(Fd file) {
  struct statx status {};
  if (statx(file.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) != 0 || status.stx_dev_major != 0)
    return std::make_shared<const Fd>(std::move(file));
  return {new Fd(std::move(file)), [device = makedev(0, status.stx_dev_minor)](Fd* kept) {
            Closer::instance().close(device, std::move(*std::unique_ptr<Fd>(kept)));
          }};
}

// A user can mount any number of filesystems, so at last it is all of FUSE that is refused. An overlay may
// hide FUSE, but containers run from overlays, so those come later.
bool closes_hang(const Fd& place, dev_t device) {
  constexpr std::size_t kMostWithFuse = 256;
  constexpr std::size_t kMostWithOverlays = 4096;
  if (major(device) != 0) return false;
  if (Closer::instance().hangs(device)) return true;
  const std::size_t unclosed = Closer::instance().unclosed();
  if (unclosed <= kMostWithFuse) return false;
  struct statfs filesystem {};
  return fstatfs(place.get(), &filesystem) != 0 || filesystem.f_type == FUSE_SUPER_MAGIC ||
         (filesystem.f_type == OVERLAYFS_SUPER_MAGIC && unclosed > kMostWithOverlays);
}

}  // namespace pmc::os
