// SPDX-License-Identifier: GPL-2.0-or-later
// The part of FileImages that finds the files of modules which an earlier sampler left pending.
#include <fcntl.h>

#include "base/os/process_tree.h"
#include "base/os/untrusted_file.h"
#include "code/stored_file.h"
#include "collect/naming/file_images.h"
#include "collect/naming/running_files.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {
namespace {

/// The files that an earlier sampler left take turns apart from their owner's new ones.
constexpr FairQueue::User kResumedUsers = 1ULL << 32U;
constexpr const char* kFileLost =
    "sampling ended before the file was read, and then it was gone or changed; put that build back, and "
    "report again";

}  // namespace

void FileImages::resume(const std::vector<PendingModule>& modules) {
  const auto running = std::make_shared<RunningFiles>(modules);
  for (const PendingModule& stored : modules) {
    if (!stored.module.pending) continue;
    // An image tells the vdso by its lack of an inode.
    const auto image = std::make_shared<FileImage>(
        *this,
        Mapping{.inode = stored.module.kind == ModuleKind::vdso ? 0U : 1U, .path = stored.module.path});
    image->identity_ = stored.module.identity;
    image->problem_ = kFileLost;
    image->ask_after_ = FileImage::kNever;
    image->loading_ = true;
    const auto queue = [self = shared_from_this(), image, module = stored.module, running] {
      struct stat status {};
      fstat(os::locate_without_links(AT_FDCWD, module.path).get(), &status);
      self->loader_.post(
          kResumedUsers + status.st_uid, image->id, [=] { self->load_stored(image, module, *running); },
          false);
    };
    if (!opener_.post(std::hash<std::string>()(stored.module.path), queue)) continue;
    pending_->resume(image, stored);
    const std::lock_guard lock(mutex_);
    resumed_.push_back(image);
  }
}

void FileImages::load_stored(const Shared& image, const Module& module, RunningFiles& running) {
  const auto load_at = [&](const os::Fd& place, int root) {
    return code::load_stored_file(*symbolizer_, image->id, module, place, root);
  };
  std::optional<code::LoadedFile> result = load_at(os::locate_without_links(AT_FDCWD, module.path), -1);
  if (!result) {
    for (const Mapping& mapping : running.at(module.path)) {
      const os::Fd root = os::locate(os::proc_path(mapping.pid, "root"));
      result = load_at(process::locate_mapped_file(mapping, {}).path_fd, root.get());
      if (result) break;
    }
  }
  const std::lock_guard lock(mutex_);
  image->loading_ = false;
  image->loaded_ = result && result->loaded;
  image->unreadable_ = !image->loaded_;
  if (result) image->problem_ = result->problem;
  if (result && !result->identity.empty()) image->identity_ = result->identity;
  changed_.notify_all();
}

}  // namespace pmc::collect
