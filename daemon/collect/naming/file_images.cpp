// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/file_images.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "base/os/clock.h"
#include "base/os/process_tree.h"
#include "base/os/untrusted_file.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {
namespace {

/// A file stays open this long after its process was last seen to map it, for its last samples.
constexpr Nanos kFileLease = 1500 * kMillisecond;
constexpr Nanos kSweepEvery = 500 * kMillisecond;
constexpr Nanos kTableWait = 10 * kSecond;
constexpr Nanos kAskAgainAfter = kSecond;
/// A new file up to this size is read before any sample asks, in case it is soon rewritten in place.
constexpr off_t kReadAtOnce = 1 << 20;
constexpr std::size_t kMostUnusedImages = 1024;
constexpr Nanos kIdleAfter = 30 * kSecond;

constexpr const char* kFileGone =
    "the file was gone or changed before it could be read; keep it for 200 ms after its process starts";
constexpr const char* kFileForbidden = "this user may not read the file; sample as root";
constexpr const char* kFileBlocked =
    "reading the file did not finish in time; check the filesystem that holds it";

Nanos stamp_of(const timespec& time) {
  return static_cast<Nanos>(static_cast<std::uint64_t>(time.tv_sec) * kSecond + time.tv_nsec);
}

bool has_same_contents(const struct stat& a, const struct stat& b) {
  return a.st_ino == b.st_ino && a.st_size == b.st_size && stamp_of(a.st_mtim) == stamp_of(b.st_mtim);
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
  if (fstat(file, &now) != 0 || !has_same_contents(before, now)) return false;
  return stamp_of(now.st_ctim) == stamp_of(before.st_ctim) || now.st_nlink != before.st_nlink ||
         process::is_still_mapped(holder);
}

std::shared_ptr<const unwind::Table> take_table(code::LoadedFile& file) {
  return file.unwind_table ? std::make_shared<const unwind::Table>(std::move(*file.unwind_table)) : nullptr;
}

}  // namespace

FileImage::FileImage(FileImages& owner, Mapping mapping)
    : NamedCode(owner.symbolizer_->new_id()), owner_(owner.weak_from_this()), mapping_(std::move(mapping)) {}

Unwinding FileImage::unwinding(bool wait) {
  const auto owner = owner_.lock();
  const auto look = [&] {
    const auto shared = successor();
    const FileImage& source = shared ? *shared : *this;
    const std::lock_guard lock(owner->mutex_);
    return Unwinding{source.loaded_ || source.is_jit_memory(), source.table_};
  };
  if (Unwinding found = look(); found.known || !wait) return found;
  owner->opener_.wait(kTableWait);
  owner->loader_.wait(kTableWait);
  return look();
}

void FileImage::prepare(std::span<const std::uint64_t> /*offsets*/) {
  const auto owner = owner_.lock();
  const auto shared = successor();
  if ((shared ? shared : shared_from_this())->ask_after_ != kNotYet)
    owner->want(shared_from_this(), mapping_, {});
}

Module FileImage::module(const std::string& unnamed_reason) {
  Module module{.kind = mapping_.inode == 0 ? ModuleKind::vdso : ModuleKind::file,
                .path = process::plain_path(mapping_)};
  module.name = module.path.substr(module.path.rfind('/') + 1);
  const auto owner = owner_.lock();
  const std::lock_guard lock(owner->mutex_);
  module.identity = identity_;
  if (module.identity.empty()) {
    module.identity =
        fmt::format("unread:{}:{}:{}", mapping_.device_major, mapping_.device_minor, mapping_.inode);
  }
  module.unnamed_reason = problem_.empty() ? unnamed_reason : problem_;
  if (module.unnamed_reason.empty()) module.unnamed_reason = shared_ ? kFileGone : kFileBlocked;
  return module;
}

std::vector<Frame> FileImage::name(std::span<const std::uint64_t> offsets, FrameWriter& writer) {
  const auto shared = successor();
  std::vector<Frame> frames;
  for (std::size_t at = 0; at < offsets.size(); at += kMostLookups)
    (shared ? *shared : *this)
        .add_frames(offsets.subspan(at, std::min(kMostLookups, offsets.size() - at)), writer, frames);
  return frames;
}

void FileImage::add_frames(std::span<const std::uint64_t> offsets, FrameWriter& writer,
                           std::vector<Frame>& frames) {
  const auto owner = owner_.lock();
  std::unique_lock lock(owner->mutex_);
  // Until the file is known not to have changed while it was read, its names are not to be used.
  const code::TableId table = loaded_ ? id : 0;
  const bool fetching = expects_names;
  lock.unlock();
  std::vector<code::Lookup> lookups;
  for (const std::uint64_t offset : offsets) lookups.push_back({offset});
  const code::Names names = owner->symbolizer_->name(table, lookups);

  const Module home = module(names.unnamed_reason);
  const std::uint32_t index = writer.add(home);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const Function* function = names.of(i);
    if (function == nullptr) {
      frames.push_back(writer.frame(index, bare_offset(offsets[i], home.name), offsets[i]));
    } else if (i > 0 && function == names.of(i - 1)) {
      frames.push_back({frames.back().function, offsets[i]});
    } else {
      frames.push_back(writer.frame(index, *function, offsets[i]));
      if (fetching && !function->named) writer.late_names().expect(shared_from_this(), *function, 0, 0);
    }
  }
}

struct FileImages::Opening {
  Shared image;
  Mapping seen;
  std::vector<std::uint32_t> relatives;
  bool fresh = false;
  bool wanted = false;
};

FileImages::FileImages(std::shared_ptr<code::Symbolizer> symbolizer)
    : symbolizer_(std::move(symbolizer)), most_held_(affordable_descriptors()) {}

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
  image->ask_after_ = FileImage::kNotYet;
  image->identity_ = kind;
  image->problem_ = "the kernel names only the entry points of this code; see which function calls it";
  if (!ours) return image;
  code::LoadedFile vdso = symbolizer_->load_vdso(image->id);  // It is in memory, so this never waits.
  if (vdso.loaded) image->identity_ = vdso.identity;
  image->loaded_ = vdso.loaded;
  image->table_ = take_table(vdso);
  return image;
}

void FileImages::want(const Shared& image, Mapping seen, std::vector<std::uint32_t> relatives) {
  image->ask_after_ = image->last_sample_ + kAskAgainAfter;
  opener_.post(strand_of(image->mapping_),
               [self = shared_from_this(), opening = Opening{image, std::move(seen), std::move(relatives),
                                                             false, true}] { self->run_opening(opening); });
}

void FileImages::run_opening(const Opening& opening) {
  FileImage& image = *opening.image;
  std::unique_lock lock(mutex_);
  Shared shared = image.status_.st_ino != 0 ? opening.image : image.shared_;
  const auto needs_file = [&] {
    shared->wanted_ = shared->wanted_ || opening.wanted;
    if (shared->loaded_ || shared->unreadable_) shared->ask_after_ = FileImage::kNotYet;
    if (shared->wanted_) start_loading(shared);
    return !shared->loaded_ && !shared->unreadable_ && !shared->file_ && !shared->loading_;
  };
  if (shared && !needs_file()) return;
  lock.unlock();
  const process::LocatedFile located = process::locate_mapped_file(opening.seen, opening.relatives);
  lock.lock();
  if (!located.path_fd || (shared && !has_same_contents(shared->status_, located.status))) {
    (shared ? *shared : image).problem_ = located.forbidden ? kFileForbidden : kFileGone;
    return;
  }
  if (!shared) shared = adopt(image, located.status, located.settled);
  if (opening.fresh && located.status.st_size <= kReadAtOnce) shared->wanted_ = true;
  if (!needs_file() || (!shared->wanted_ && holding_.size() >= most_held_)) return;

  lock.unlock();
  os::Fd file = os::open_located(located.path_fd);
  const char* problem = file ? "" : errno == EACCES ? kFileForbidden : kFileBlocked;
  lock.lock();
  shared->problem_ = problem;
  if (!file || shared->file_) return;
  shared->file_ = std::make_shared<os::Fd>(std::move(file));
  shared->holder_ = opening.seen;
  shared->held_until_ = os::monotonic_now() + kFileLease;
  holding_.push_back(shared);
  if (shared->wanted_) start_loading(shared);
}

/// Called with the mutex held.
FileImages::Shared FileImages::adopt(FileImage& image, const struct stat& status, Nanos settled) {
  Shared& shared = shared_[{status.st_dev, status.st_ino, status.st_size, stamp_of(status.st_mtim),
                            stamp_of(status.st_ctim), process::plain_path(image.mapping_)}];
  if (!shared) {
    shared = std::make_shared<FileImage>(*this, image.mapping_);
    shared->status_ = status;
  }
  shared->last_sample_ = std::max(shared->last_sample_.load(), image.mapping_.time);
  image.problem_.clear();
  image.shared_ = shared;
  image.succeeded_from_ = settled <= image.mapping_.time ? 0 : settled;
  return shared;
}

/// Called with the mutex held.
void FileImages::start_loading(const Shared& image) {
  if (image->loading_ || !image->file_ || image->loaded_ || image->unreadable_) return;
  image->loading_ =
      loader_.post(strand_of(image->mapping_), [self = shared_from_this(), image] { self->load(image); });
}

void FileImages::load(const Shared& image) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const os::Fd> file = image->file_;
  const Mapping holder = image->holder_;
  lock.unlock();

  const code::ProgramFile program{file->get(), static_cast<std::uint64_t>(image->status_.st_size),
                                  process::plain_path(holder)};
  const os::Fd root = os::locate(os::proc_path(holder.pid, "root"));
  code::LoadedFile result = symbolizer_->load(image->id, program, root.get());
  if (result.not_elf) image->jit_memory_ = process::is_shared_memory(image->mapping_);
  const bool unchanged = is_unchanged(file->get(), image->status_, holder);
  if (!unchanged) symbolizer_->forget(image->id);

  lock.lock();
  image->loading_ = false;
  image->file_.reset();
  std::erase(holding_, image);
  image->loaded_ = unchanged && result.loaded;
  image->unreadable_ = !image->loaded_;
  image->ask_after_ = FileImage::kNotYet;
  image->problem_ = unchanged ? result.problem : kFileGone;
  if (unchanged) image->identity_ = result.identity;
  if (!image->loaded_) return;
  image->table_ = take_table(result);
  image->has_late_names = false;
  image->expects_names =
      result.may_fetch && fetcher_.post(0, [self = shared_from_this(), image, file, program] {
        const bool fetched = self->symbolizer_->fetch(image->id, program);
        const std::lock_guard relock(self->mutex_);
        image->has_late_names = fetched;
        image->expects_names = false;
      });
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
    if (mapped || image->loading_ || std::exchange(image->holder_.pid, 0) != 0) continue;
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
  for (const auto& [key, image] : shared_) {
    const bool idle = image.use_count() == 1 || image->last_sample_ < now - kIdleAfter;
    if (image->loaded_) uses.push_back({image->id, image->last_sample_, idle});
  }
  lock.unlock();
  const std::vector<code::TableId> forgotten = symbolizer_->trim(std::move(uses));

  lock.lock();
  std::vector<decltype(shared_)::iterator> unused;
  for (auto entry = shared_.begin(); entry != shared_.end(); ++entry) {
    FileImage& image = *entry->second;
    if (entry->second.use_count() == 1) unused.push_back(entry);
    if (!std::ranges::binary_search(forgotten, image.id)) continue;
    image.loaded_ = image.wanted_ = false;
    image.table_.reset();
    image.ask_after_ = 0;
  }
  if (unused.size() <= kMostUnusedImages) return;
  std::ranges::sort(unused, {}, [](const auto& entry) { return entry->second->last_sample_.load(); });
  unused.resize(unused.size() - kMostUnusedImages);
  std::vector<Shared> dropped;
  for (const auto& entry : unused) dropped.push_back(std::move(shared_.extract(entry).mapped()));
  lock.unlock();
  for (const Shared& image : dropped) symbolizer_->forget(image->id);
}

void FileImages::supervise() {
  for (IoPool* io_pool : {&opener_, &loader_, &fetcher_}) io_pool->supervise();
  const Nanos now = os::monotonic_now();
  if (now < next_sweep_) return;
  next_sweep_ = now + kSweepEvery;
  opener_.post(0, [self = shared_from_this(), now] { self->release_files(now); });
  opener_.post(1, [self = shared_from_this(), now] { self->evict(now); });
}

void FileImages::wait() {
  opener_.wait(10 * kSecond);
  loader_.wait(30 * kSecond);
  fetcher_.wait(5 * kSecond);
}

void FileImages::stop() {
  for (IoPool* io_pool : {&opener_, &loader_, &fetcher_}) io_pool->stop();
}

}  // namespace pmc::collect
