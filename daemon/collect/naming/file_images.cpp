// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/file_images.h"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/os/clock.h"
#include "base/os/kept_file.h"
#include "base/os/process_tree.h"
#include "base/os/untrusted_file.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {
namespace {

/// A file stays open this long after its process was last seen to map it, for its last samples.
constexpr Nanos kFileLease = 1500 * kMillisecond;
constexpr Nanos kSweepEvery = 500 * kMillisecond;
constexpr Nanos kAskAgainAfter = kSecond;
/// A new file up to this size is read before any sample asks, in case it is soon rewritten in place.
constexpr off_t kReadAtOnce = 1 << 20;
constexpr std::size_t kMostUnusedImages = 1024;
constexpr std::size_t kMostUnusedPathBytes = 256U << 10U;
constexpr Nanos kIdleAfter = 30 * kSecond;
/// Two files that do not fit in memory together would otherwise push each other out without a pause.
constexpr Nanos kReloadAfter = 10 * kSecond;
constexpr unsigned kMostFailedReadings = 3;
constexpr Nanos kRetryAfter = 500 * kMillisecond;
/// A stripped file's code stays pending for so long while debuginfod is asked for its symbols.
constexpr Nanos kFetchAwaited = 5 * kSecond;
/// A file that has waited this long may well be stored as pending.
constexpr Nanos kIdentifyAfter = 200 * kMillisecond;
/// A file that has waited for less is no news.
constexpr Nanos kBehindAfter = 500 * kMillisecond;
/// The vdso waits for nobody's files.
constexpr FairQueue::User kVdsoUser = UINT64_MAX;
/// A user may have so many files wait for debuginfod, however many the others have.
constexpr std::size_t kAssuredFetches = 4;

constexpr const char* kFileForbidden = "this user may not read the file; sample as root";
constexpr const char* kTooManyFiles =
    "too many files of one user waited to be read; report again while the file is in its place";

Nanos stamp_of(const timespec& time) {
  return static_cast<Nanos>(static_cast<std::uint64_t>(time.tv_sec) * kSecond + time.tv_nsec);
}

/// Files that block tend to share a filesystem, or at least the top of a path.
std::uint64_t strand_of(const Mapping& mapping) {
  const std::string_view path = mapping.path;
  const std::size_t top = path.find('/', path.find('/', 1) + 1);
  return std::hash<std::string_view>()(path.substr(0, top)) + (std::uint64_t{mapping.device_major} << 32U) +
         mapping.device_minor;
}

std::size_t affordable_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<rlim_t>(limit.rlim_cur / 4, 1024);
}

/// A rewrite that keeps size and time still moves the change time, but so do rename and unlink.
bool is_unchanged(int file, const struct stat& before, const Mapping& holder) {
  struct stat now {};
  if (fstat(file, &now) != 0 || !os::has_same_contents(before, now)) return false;
  return stamp_of(now.st_ctim) == stamp_of(before.st_ctim) || now.st_nlink != before.st_nlink ||
         process::is_still_mapped(holder);
}

std::shared_ptr<const unwind::Table> take_table(code::LoadedFile& file) {
  return file.unwind_table ? std::make_shared<const unwind::Table>(std::move(*file.unwind_table)) : nullptr;
}

}  // namespace

struct FileImages::Opening {
  Shared image;
  Mapping seen;
  std::vector<std::uint32_t> relatives;
  bool fresh = false;
  bool sampled = false;
};

FileImages::FileImages(std::shared_ptr<code::Symbolizer> symbolizer, FairQueue::Pace pace,
                       std::shared_ptr<const store::Builds> builds)
    : symbolizer_(std::move(symbolizer)),
      builds_(std::move(builds)),
      most_held_(affordable_descriptors()),
      loader_(std::move(pace)) {}

std::shared_ptr<FileImage> FileImages::open(const Mapping& mapping, bool fresh) {
  auto image = std::make_shared<FileImage>(*this, mapping);
  opener_.post(strand_of(mapping), [self = shared_from_this(), image, fresh] {
    self->run_opening({.image = image, .seen = image->mapping_, .fresh = fresh});
  });
  return image;
}

std::shared_ptr<FileImage> FileImages::vdso(const Mapping& mapping) {
  const bool ours = mapping.path == "[vdso]" && mapping.start > UINT32_MAX;
  const std::string kind = ours ? "vdso" : "foreign:" + mapping.path;
  const std::lock_guard lock(mutex_);
  Shared& image = special_[kind];
  if (image) return image;
  image = std::make_shared<FileImage>(*this, Mapping{.path = mapping.path});
  image->ask_after_ = FileImage::kNever;
  image->identity_ = kind;
  image->problem_ = "the kernel names only the entry points of this code; see which function calls it";
  if (ours) image->ask_after_ = 0;
  return image;
}

/// Called with the mutex held.
void FileImages::start_loading_vdso(const Shared& image) {
  image->ask_after_ = FileImage::kNever;
  image->loading_ = true;
  image->user_busy_since_ = loader_.post(kVdsoUser, image->id, [self = shared_from_this(), image] {
    code::LoadedFile vdso = self->symbolizer_->load_vdso(image->id);
    const std::lock_guard lock(self->mutex_);
    if (vdso.loaded) image->identity_ = vdso.identity;
    image->loading_ = false;
    image->loaded_ = vdso.loaded;
    image->table_ = take_table(vdso);
    self->changed_.notify_all();
  });
}

void FileImages::want(const Shared& image, Mapping seen, std::vector<std::uint32_t> relatives) {
  const Nanos now = os::monotonic_now();
  const std::lock_guard lock(mutex_);
  if (image->mapping_.inode == 0) {
    if (image->ask_after_ != FileImage::kNever) start_loading_vdso(image);
    return;
  }
  image->ask_after_ = image->last_sample_ + kAskAgainAfter;
  FileImage& source = *image->current();
  if (source.evicted_ && now < source.reload_after_ && !finishing_) return;
  source.evicted_ = false;
  const bool posted =
      sampled_opener_.post(strand_of(image->mapping_),
                           [self = shared_from_this(),
                            opening = Opening{image, std::move(seen), std::move(relatives), false, true}] {
                             self->run_opening(opening);
                             const std::lock_guard relock(self->mutex_);
                             --opening.image->openings_;
                             self->changed_.notify_all();
                           });
  if (posted && image->openings_++ == 0) image->asked_ = now;
}

void FileImages::run_opening(const Opening& opening) {
  FileImage& image = *opening.image;
  std::unique_lock lock(mutex_);
  Shared shared = image.status_.st_ino != 0 ? opening.image : image.shared_;
  const auto needs_file = [&] { return !shared->is_settled() && !shared->file_ && !shared->loading_; };
  os::Fd place;
  if (!shared || needs_file()) {
    lock.unlock();
    process::LocatedFile located = process::locate_mapped_file(opening.seen, opening.relatives);
    place = std::move(located.path_fd);
    lock.lock();
    if (!shared) shared = image.shared_;  // The other opener may have come first.
    if (!place || (shared && !os::has_same_contents(shared->status_, located.status))) {
      if (!shared || needs_file())
        (shared ? *shared : image).problem_ = located.forbidden ? kFileForbidden : kFileGone;
      if (!shared) return;
      place = {};
    }
    if (!shared) shared = adopt(image, located.status, located.settled);
  }
  if (shared->is_settled()) shared->ask_after_ = FileImage::kNever;
  if (shared->is_settled() || (needs_file() && !place)) return;
  const bool to_read = opening.sampled || (opening.fresh && shared->status_.st_size <= kReadAtOnce);
  const bool to_open = needs_file();
  if (!to_read && !to_open) return;

  lock.unlock();
  // Whoever runs a file pays for it. If that process is gone, the file's owner does.
  const std::uint32_t user = os::user_of(opening.seen.pid).value_or(shared->status_.st_uid);
  os::Fd file = to_open ? os::open_located(place) : os::Fd();
  const char* problem = file ? "" : errno == EACCES ? kFileForbidden : kFileBlocked;
  std::shared_ptr<const os::Fd> closing;  // Closing may block, so it comes after the lock is released.
  const std::lock_guard relock(mutex_);
  if (to_open && needs_file()) {
    shared->problem_ = problem;
    if (!file) return;
    shared->file_ = os::keep_open(std::move(file));
    shared->holder_ = opening.seen;
    shared->held_until_ = os::monotonic_now() + kFileLease;
    shared->user_ = user;
    holding_.push_back(shared);
  }
  if (to_read) start_loading(shared, user, opening.sampled);
  closing = close_one_too_many();
}

/// Called with the mutex held.
FileImages::Shared FileImages::adopt(FileImage& image, const struct stat& status, Nanos settled) {
  Shared& shared = shared_[{status.st_dev, status.st_ino, status.st_size, stamp_of(status.st_mtim),
                            stamp_of(status.st_ctim), process::plain_path(image.mapping_)}];
  if (!shared) {
    shared = std::make_shared<FileImage>(*this, image.mapping_);
    shared->status_ = status;
    shared->is_shared_ = true;
  }
  shared->last_sample_ = std::max(shared->last_sample_.load(), image.mapping_.time);
  image.problem_.clear();
  image.shared_ = shared;
  image.succeeded_from_ = settled <= image.mapping_.time ? 0 : settled;
  return shared;
}

/// Called with the mutex held.
void FileImages::start_loading(const Shared& image, std::uint32_t user, bool sampled) {
  if (!image->file_ || image->is_settled()) return;
  if (image->loading_) {
    if (sampled && loader_.hasten(image->id, image->user_, user)) image->user_ = user;
    return;
  }
  image->loading_ = true;
  image->evicted_ = false;
  image->user_ = user;
  image->queued_ = os::monotonic_now();
  image->user_busy_since_ = loader_.post(
      user, image->id, [self = shared_from_this(), image] { self->load(image); }, sampled);
}

/// Called with the mutex held. The user who has most files open gives up the oldest, and it is returned.
std::shared_ptr<const os::Fd> FileImages::close_one_too_many() {
  if (holding_.size() <= most_held_) return nullptr;
  std::map<std::uint32_t, std::size_t> counts;
  for (const Shared& image : holding_) ++counts[image->user_];
  const std::uint32_t user =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  // A file that waits to be read is worth more than one that may never be sampled.
  auto closed = std::ranges::find_if(
      holding_, [&](const Shared& image) { return image->user_ == user && !image->loading_; });
  if (closed == holding_.end()) {
    // The jobs of post_after_loads() go first, and have no file here.
    while (closed == holding_.end()) {
      const std::optional<FairQueue::Key> dropped = loader_.drop_last(user);
      if (!dropped) return nullptr;
      closed = std::ranges::find(holding_, *dropped, [](const Shared& image) { return image->id; });
    }
    (*closed)->loading_ = false;
    (*closed)->problem_ = kTooManyFiles;
  }
  std::shared_ptr<const os::Fd> file = std::exchange((*closed)->file_, nullptr);
  holding_.erase(closed);
  return file;
}

void FileImages::load(const Shared& image) {
  std::shared_ptr<const os::Fd> file;  // Closing may block, so it comes after the lock is released.
  std::unique_lock lock(mutex_);
  file = image->file_;
  const Mapping holder = image->holder_;
  lock.unlock();

  const code::ProgramFile program{file->get(), static_cast<std::uint64_t>(image->status_.st_size),
                                  process::plain_path(holder)};
  const os::Fd root = os::locate(os::proc_path(holder.pid, "root"));
  const auto kept_table = [&](const std::string& identity) {
    return builds_ ? builds_->read_table({.identity = identity}, image->status_.st_uid) : std::string();
  };
  code::LoadedFile result = symbolizer_->load(image->id, program, root.get(), INT64_MAX, kept_table);
  if (result.not_elf) image->jit_memory_ = process::is_shared_memory(image->mapping_);
  const bool unchanged = is_unchanged(file->get(), image->status_, holder);
  if (!unchanged) symbolizer_->forget(image->id);

  lock.lock();
  image->loading_ = false;
  changed_.notify_all();
  if (unchanged && result.try_again) {
    // Code stays pending through the first few failures. After those, each window brings another attempt.
    image->evicted_ = ++image->failed_readings_ < kMostFailedReadings;
    image->reload_after_ = os::monotonic_now() + kRetryAfter;
    image->held_until_ = image->reload_after_ + kFileLease;
    image->ask_after_ = image->reload_after_ + kReloadAfter;
    image->problem_ = result.problem;
    return;
  }
  image->failed_readings_ = 0;
  image->file_.reset();
  std::erase(holding_, image);
  image->loaded_ = unchanged && result.loaded;
  image->unreadable_ = !image->loaded_;
  image->ask_after_ = FileImage::kNever;
  image->problem_ = unchanged ? result.problem : kFileGone;
  if (unchanged && !result.identity.empty()) image->identity_ = result.identity;
  if (!image->loaded_) return;
  image->table_ = take_table(result);
  image->table_recipe_ = result.table_recipe;
  image->holds_runtime_ = result.holds_runtime;
  image->has_late_names = false;
  if (result.may_fetch) start_fetching(image, file, program);
}

/// Called with the mutex held. A file that is refused is left for a query to fetch.
void FileImages::start_fetching(const Shared& image, const std::shared_ptr<const os::Fd>& file,
                                const code::ProgramFile& program) {
  if (fetching_.size() >= most_held_ / 2 && fetching_.count(image->user_) >= kAssuredFetches) return;
  const auto place = fetching_.insert(image->user_);
  image->expects_names = true;
  image->fetch_awaited_until_ = os::monotonic_now() + kFetchAwaited;
  fetcher_.post(image->user_, image->id, [self = shared_from_this(), image, file, program, place] {
    const bool fetched = self->symbolizer_->fetch(image->id, program);
    const std::lock_guard lock(self->mutex_);
    self->fetching_.erase(place);
    image->has_late_names = fetched;
    image->expects_names = false;
    self->changed_.notify_all();
  });
}

/// A build ID leads to a file again after a reboot, or on another machine, and its inode does not.
void FileImages::identify_slow_files(Nanos now) {
  const std::lock_guard lock(mutex_);
  for (const Shared& image : holding_) {
    if (!image->loading_ || !image->identity_.empty() || image->queued_ > now - kIdentifyAfter ||
        std::exchange(image->build_id_asked_, true))
      continue;
    identifier_.post(image->user_, image->id, [self = shared_from_this(), image] { self->identify(*image); });
  }
}

void FileImages::identify(FileImage& image) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const os::Fd> file = image.file_;
  const Mapping holder = image.holder_;
  lock.unlock();
  if (!file) return;
  std::string identity =
      symbolizer_->identify({file->get(), static_cast<std::uint64_t>(image.status_.st_size)});
  if (!is_unchanged(file->get(), image.status_, holder)) return;
  const std::lock_guard relock(mutex_);
  if (image.loading_) image.identity_ = std::move(identity);
}

/// A process's own mapping pins a file no less than we do. But we hear of no unmapping, so we ask.
void FileImages::release_files(Nanos now) {
  std::unique_lock lock(mutex_);
  std::vector<std::pair<Shared, Mapping>> due;
  for (const Shared& image : holding_) {
    if (image->held_until_ <= now && !image->loading_) due.emplace_back(image, image->holder_);
  }
  for (const auto& [image, holder] : due) {
    lock.unlock();
    const bool mapped = holder.pid != 0 && process::is_still_mapped(holder);
    std::shared_ptr<const os::Fd> closing;
    lock.lock();
    image->held_until_ = now + (mapped ? kFileLease : kSweepEvery);
    if (mapped || image->loading_ || !image->file_ || std::exchange(image->holder_.pid, 0) != 0) continue;
    closing.swap(image->file_);
    std::erase(holding_, image);
    lock.unlock();
    closing.reset();
    lock.lock();
  }
}

void FileImages::evict(Nanos now) {
  std::vector<code::FileUse> uses;
  std::unique_lock lock(mutex_);
  // An image whose code is pending is held by more than these tables.
  const auto is_idle = [&](const Shared& image) {
    return image.use_count() == 1 ||
           (image->last_sample_ < now - kIdleAfter && image->queued_ < now - kIdleAfter);
  };
  for (const auto& [key, image] : shared_) {
    if (image->loaded_) uses.push_back({image->id, image->last_sample_, is_idle(image)});
  }
  lock.unlock();
  const std::vector<code::TableId> forgotten = symbolizer_->trim(uses);

  lock.lock();
  std::vector<decltype(shared_)::iterator> unused;
  for (auto entry = shared_.begin(); entry != shared_.end(); ++entry) {
    FileImage& image = *entry->second;
    if (entry->second.use_count() == 1) unused.push_back(entry);
    if (!std::ranges::binary_search(forgotten, image.id)) continue;
    image.loaded_ = false;
    image.evicted_ = true;
    image.reload_after_ = is_idle(entry->second) ? 0 : now + kReloadAfter;
    image.table_.reset();
    image.ask_after_ = 0;
  }
  std::ranges::sort(unused, std::greater(),
                    [](const auto& entry) { return entry->second->last_sample_.load(); });
  std::vector<Shared> dropped;
  std::size_t kept = 0;
  std::size_t path_bytes = 0;
  for (const auto& entry : unused) {
    path_bytes += entry->second->mapping_.path.size();
    if (++kept > kMostUnusedImages || path_bytes > kMostUnusedPathBytes)
      dropped.push_back(std::move(shared_.extract(entry).mapped()));
  }
  for (Shared& image : resumed_) {
    if (image.use_count() == 1) dropped.push_back(std::move(image));
  }
  std::erase(resumed_, nullptr);
  lock.unlock();
  for (const Shared& image : dropped) symbolizer_->forget(image->id);
}

void FileImages::supervise() {
  for (IoPool* io_pool : {&opener_, &sampled_opener_}) io_pool->supervise();
  for (FairQueue* queue : {&loader_, &identifier_, &fetcher_}) queue->supervise();
  for (const Shared& evicted : pending_->advance(shared_from_this())) want(evicted, evicted->mapping_, {});
  const Nanos now = os::monotonic_now();
  identify_slow_files(now);
  if (now < next_sweep_) return;
  next_sweep_ = now + kSweepEvery;
  opener_.post(0, [self = shared_from_this(), now] { self->release_files(now); });
  opener_.post(1, [self = shared_from_this(), now] { self->evict(now); });
}

void FileImages::wait_until(const NameWait& limit, const std::function<bool()>& done) {
  constexpr Nanos kLookEvery = 10 * kMillisecond;
  while (!done() && !limit.is_over()) {
    supervise();
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::nanoseconds(kLookEvery));
  }
}

void FileImages::wait(const NameWait& limit) {
  wait_until(limit, [this] {
    while (!awaited_.empty() && awaited_.back()->progress() != FileImage::Progress::coming)
      awaited_.pop_back();
    return awaited_.empty();
  });
  awaited_.clear();
  demangling_ = limit.allows_late_names ? code::Wait::briefly : code::Wait::until_done;
}

bool FileImages::wait_for_pending(const NameWait& limit) {
  finishing_ = true;
  wait_until(limit, [this] { return pending_->empty() || pending_->needs_collecting(); });
  return pending_->empty();
}

NamingBacklog FileImages::backlog() {
  const Nanos now = os::monotonic_now();
  std::map<Shared, Nanos> since;
  for (auto& [image, time] : pending_->waiting()) since.emplace(std::move(image), time);
  std::unique_lock lock(mutex_);
  for (const Shared& image : holding_) {
    if (!image->loading_ || (image->queued_ > now - kBehindAfter && !since.contains(image))) continue;
    Nanos& time = since.try_emplace(image, now).first->second;
    time = std::min(time, image->queued_);
  }
  lock.unlock();
  std::vector<std::pair<Shared, Nanos>> oldest(std::min(since.size(), NamingBacklog::kMostListed));
  std::partial_sort_copy(since.begin(), since.end(), oldest.begin(), oldest.end(),
                         [](const auto& a, const auto& b) { return a.second < b.second; });
  NamingBacklog backlog{.files = since.size()};
  for (const auto& [image, time] : oldest)
    backlog.oldest.push_back({process::plain_path(image->mapping_), std::max<Nanos>(0, now - time)});
  return backlog;
}

void FileImages::stop() {
  symbolizer_->cancel();
  for (IoPool* io_pool : {&opener_, &sampled_opener_}) io_pool->stop();
  for (FairQueue* queue : {&loader_, &identifier_, &fetcher_}) queue->stop();
  pending_->stop();
}

}  // namespace pmc::collect
