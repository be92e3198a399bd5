// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/code_keeper.h"

#include <algorithm>
#include <thread>

#include "base/os/kept_file.h"
#include "base/os/process_tree.h"
#include "base/os/untrusted_file.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {
namespace {

/// Each may hold a file open. One that is turned away comes again if it goes on being sampled.
constexpr std::size_t kMostKeepingJobs = 128;
constexpr std::ptrdiff_t kMostJobsOfOwner = 32;
constexpr Nanos kLookForIdentityEvery = 5 * kMillisecond;
constexpr Nanos kLongestWaitForIdentity = 5 * kSecond;
constexpr Nanos kLongestWaitForCopies = 5 * kSecond;

}  // namespace

struct CodeKeeper::Job : NonCopyable {
  Job(Offer given, std::shared_ptr<Jobs> all) : offer(std::move(given)), jobs(std::move(all)) {}
  ~Job() {
    const std::lock_guard lock(jobs->mutex);
    jobs->files.erase({offer.image->status().st_uid, offer.image.get()});
  }

  const Offer offer;
  const std::shared_ptr<Jobs> jobs;
  const Nanos began = os::monotonic_now();
  std::shared_ptr<const os::Fd> file;
  std::shared_ptr<const os::Fd> debug_file;
};

void CodeKeeper::offer(Offer offer) {
  const uid_t owner = offer.image->status().st_uid;
  {
    const std::lock_guard lock(jobs_->mutex);
    auto& files = jobs_->files;
    if (files.size() >= kMostKeepingJobs ||
        std::ranges::count(files, owner, [](const auto& file) { return file.first; }) >= kMostJobsOfOwner ||
        !files.insert({owner, offer.image.get()}).second)
      return;
  }
  const auto job = std::make_shared<Job>(std::move(offer), jobs_);
  opener_.post(owner, [self = shared_from_this(), job] { self->consider(job); });
}

// The file is opened at once, but only its reading tells which build it is.
void CodeKeeper::consider(const std::shared_ptr<Job>& job) {
  const auto& [image, use, seen, relatives] = job->offer;
  const uid_t owner = image->status().st_uid;
  const std::optional<Module> module = image->identified();
  if (module && builds_->note_use(*module, owner, use.new_frames)) {
    if (image->has_table_to_keep())
      copier_.post(owner, image->id,
                   [self = shared_from_this(), job, module] { self->keep_table(*job, *module); });
    return;
  }
  if (!job->file) {
    if (!builds_->has_room(owner, image->status().st_size, use.frames)) return;
    const process::LocatedFile located = process::locate_mapped_file(seen, relatives);
    os::Fd file = os::open_located(located.path_fd);
    if (!file || (builds_->has_other_readers() && !os::everyone_may_read(file.get()))) return;
    job->file = os::keep_open(std::move(file));
  }
  if (module) {
    if (const auto files = files_.lock())
      files->post_after_loads(
          image->user(), [self = shared_from_this(), job, module] { self->find_debug_file(job, *module); });
  } else if (image->progress() == FileImage::Progress::coming &&
             os::monotonic_now() < job->began + kLongestWaitForIdentity) {
    const Nanos delay = std::max(kLookForIdentityEvery, (os::monotonic_now() - job->began) / 4);
    opener_.post(
        owner, [self = shared_from_this(), job] { self->consider(job); }, delay);
  }
}

void CodeKeeper::find_debug_file(const std::shared_ptr<Job>& job, const Module& module) {
  const FileImage& image = *job->offer.image;
  const os::Fd root = os::locate(os::proc_path(job->offer.seen.pid, "root"));
  std::optional<os::Fd> debug = symbolizer_->open_debug_file(
      {job->file->get(), static_cast<std::uint64_t>(image.status().st_size), module.path}, root.get());
  if (!debug) return;
  if (*debug) job->debug_file = os::keep_open(*std::move(debug));
  copier_.post(image.status().st_uid, image.id,
               [self = shared_from_this(), job, module] { self->copy(*job, module); });
}

void CodeKeeper::copy(const Job& job, const Module& module) {
  const struct stat& status = job.offer.image->status();
  const auto source_of = [](const std::shared_ptr<const os::Fd>& file) {
    return file ? store::Builds::Source{file->get(), os::everyone_may_read(file->get())}
                : store::Builds::Source();
  };
  if (struct stat now{}; fstat(job.file->get(), &now) != 0 || !os::has_same_contents(now, status)) return;
  builds_->add(module, status.st_uid, job.offer.use.frames, source_of(job.file), source_of(job.debug_file));
  keep_table(job, module);
}

void CodeKeeper::keep_table(const Job& job, const Module& module) {
  FileImage& image = *job.offer.image;
  const uid_t owner = image.status().st_uid;
  if (builds_->note_use(module, owner, 0)) builds_->add_table(module, owner, image.take_table_to_keep());
}

void CodeKeeper::supervise() {
  opener_.supervise();
  copier_.supervise();
}

void CodeKeeper::wait(const NameWait& limit) {
  const Nanos deadline = os::monotonic_now() + kLongestWaitForCopies;
  const auto is_busy = [this] {
    const std::lock_guard lock(jobs_->mutex);
    return !jobs_->files.empty();
  };
  while (is_busy() && os::monotonic_now() < deadline && !(limit.cut_short && limit.cut_short())) {
    supervise();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void CodeKeeper::stop() {
  opener_.stop();
  copier_.stop();
}

}  // namespace pmc::collect
