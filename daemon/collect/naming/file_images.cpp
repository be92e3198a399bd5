// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/file_images.h"

#include <elf.h>
#include <fmt/core.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "base/os/clock.h"
#include "base/os/untrusted_file.h"
#include "code/elf/debuginfod.h"
#include "code/unwind/table.h"
#include "collect/process/mapped_file.h"
#include "collect/process/snapshot.h"

namespace pmc::collect {
namespace {

/// A file stays open this long after its process was last seen to map it, for its last samples.
constexpr Nanos kFileLease = 1500 * kMillisecond;
constexpr Nanos kSweepEvery = 500 * kMillisecond;
constexpr Nanos kTableWait = 10 * kSecond;
constexpr Nanos kAskAgainAfter = kSecond;
/// A new file up to this size is read before any sample asks, in case it is soon rewritten in place.
constexpr off_t kReadAtOnce = 1 << 20;
/// Above the first limit, the names of idle files are dropped; above the second, any. With unwind
/// tables beside the names, both are doubled.
constexpr std::size_t kNamesMemory = 12U << 20U;
constexpr std::size_t kMostNamesMemory = 40U << 20U;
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
std::uint64_t lane_of(const Mapping& mapping) {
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

/// Every 64-bit process has the same one as we do.
symbols::ElfFile own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands over its address as a number.
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) throw symbols::BadFile("is missing");
  const std::size_t size = header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize;
  return symbols::ElfFile(symbols::Bytes(std::string(reinterpret_cast<const char*>(header), size)));
}

/// A rewrite that keeps size and time still moves the change time, but so do rename and unlink.
bool is_unchanged(int file, const struct stat& before, const Mapping& holder) {
  struct stat now {};
  if (fstat(file, &now) != 0 || !has_same_contents(before, now)) return false;
  return stamp_of(now.st_ctim) == stamp_of(before.st_ctim) || now.st_nlink != before.st_nlink ||
         process::is_still_mapped(holder);
}

/// Null if frame pointers are all that is left.
template <typename Compile>
std::shared_ptr<const unwind::Table> table_from(const Compile& compile) {
  try {
    std::optional<unwind::Table> table = compile();
    return table ? std::make_shared<const unwind::Table>(std::move(*table)) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

Unwinding FileImage::unwinding(bool wait) {
  const auto owner = owner_.lock();
  const auto look = [&] {
    const auto shared = successor();
    const FileImage& source = shared ? *shared : *this;
    const std::lock_guard lock(owner->mutex_);
    return Unwinding{source.names_ || source.is_jit_memory(), source.table_};
  };
  if (Unwinding found = look(); found.known || !wait) return found;
  owner->opener_.wait(kTableWait);
  owner->loader_.wait(kTableWait);
  return look();
}

void FileImage::prepare() {
  const auto owner = owner_.lock();
  const auto shared = successor();
  if ((shared ? shared : shared_from_this())->ask_after_ != kNotYet)
    owner->want(shared_from_this(), mapping_, {});
}

std::vector<Frame> FileImage::name(std::span<const std::uint64_t> offsets, FrameWriter& writer) {
  const auto owner = owner_.lock();
  const auto shared = successor();
  const FileImage& source = shared ? *shared : *this;
  Module module{.kind = mapping_.inode == 0 ? ModuleKind::vdso : ModuleKind::file,
                .path = process::plain_path(mapping_)};
  module.name = module.path.substr(module.path.rfind('/') + 1);
  std::unique_lock lock(owner->mutex_);
  const auto names = source.names_;
  module.identity = source.identity_;
  module.unnamed_reason = names && source.problem_.empty() ? names->unnamed_reason() : source.problem_;
  if (module.unnamed_reason.empty()) module.unnamed_reason = !shared && shared_ ? kFileGone : kFileBlocked;
  lock.unlock();
  if (module.identity.empty()) {
    module.identity =
        fmt::format("unread:{}:{}:{}", mapping_.device_major, mapping_.device_minor, mapping_.inode);
  }

  const std::uint32_t index = writer.add(module);
  std::vector<Frame> frames;
  Function last;
  for (const std::uint64_t offset : offsets) {
    if (offset - last.start < last.size) {
      frames.push_back({frames.back().function, offset});
      continue;
    }
    last = names ? names->function_at(offset, module.name) : symbols::bare_offset(offset, module.name);
    frames.push_back(writer.frame(index, last, offset));
  }
  return frames;
}

struct FileImages::Opening {
  Shared image;
  Mapping seen;
  std::vector<std::uint32_t> relatives;
  bool fresh = false;
  bool wanted = false;
};

FileImages::FileImages(std::vector<std::string> debug_dirs, bool with_tables)
    : debug_dirs_(std::move(debug_dirs)), with_tables_(with_tables), most_held_(affordable_descriptors()) {}

std::shared_ptr<FileImage> FileImages::open(const Mapping& mapping, bool fresh) {
  auto image = std::make_shared<FileImage>(weak_from_this(), mapping);
  opener_.post(lane_of(mapping), [self = shared_from_this(), image, fresh] {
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
  image = std::make_shared<FileImage>(weak_from_this(), Mapping{.path = mapping.path});
  image->ask_after_ = FileImage::kNotYet;
  image->identity_ = kind;
  image->problem_ = "the kernel names only the entry points of this code; see which function calls it";
  try {
    if (!ours) return image;
    const symbols::ElfFile code = own_vdso();
    image->identity_ = code.identity();
    image->names_ = std::make_shared<symbols::FileNames>(code, symbols::DebugFile());
    if (with_tables_) image->table_ = table_from(unwind::compile_vdso);
  } catch (const symbols::BadFile&) {
    // Its samples keep their offsets.
  }
  return image;
}

void FileImages::want(const Shared& image, Mapping seen, std::vector<std::uint32_t> relatives) {
  image->ask_after_ = image->last_sample_ + kAskAgainAfter;
  opener_.post(lane_of(image->mapping_),
               [self = shared_from_this(), opening = Opening{image, std::move(seen), std::move(relatives),
                                                             false, true}] { self->run_opening(opening); });
}

void FileImages::run_opening(const Opening& opening) {
  FileImage& image = *opening.image;
  std::unique_lock lock(mutex_);
  Shared shared = image.status_.st_ino != 0 ? opening.image : image.shared_;
  const auto needs_file = [&] {
    shared->wanted_ = shared->wanted_ || opening.wanted;
    if (shared->names_ || shared->unreadable_) shared->ask_after_ = FileImage::kNotYet;
    if (shared->wanted_) start_loading(shared);
    return !shared->names_ && !shared->unreadable_ && !shared->file_ && !shared->loading_;
  };
  if (shared && !needs_file()) return;
  lock.unlock();
  const process::LocatedFile located = process::locate_mapped_file(opening.seen, opening.relatives);
  lock.lock();
  if (!located.place || (shared && !has_same_contents(shared->status_, located.status))) {
    (shared ? *shared : image).problem_ = located.forbidden ? kFileForbidden : kFileGone;
    return;
  }
  if (!shared) shared = adopt(image, located.status, located.settled);
  if (opening.fresh && located.status.st_size <= kReadAtOnce) shared->wanted_ = true;
  if (!needs_file() || (!shared->wanted_ && holding_.size() >= most_held_)) return;

  lock.unlock();
  os::Fd file = os::open_located(located.place);
  const char* problem = file ? "" : errno == EACCES ? kFileForbidden : kFileBlocked;
  lock.lock();
  shared->problem_ = problem;
  if (!file || shared->file_) return;
  shared->file_.emplace(std::move(file), located.status.st_size);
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
    shared = std::make_shared<FileImage>(weak_from_this(), image.mapping_);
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
  if (image->loading_ || !image->file_ || image->names_ || image->unreadable_) return;
  image->loading_ =
      loader_.post(lane_of(image->mapping_), [self = shared_from_this(), image] { self->load(image); });
}

void FileImages::load(const Shared& image) {
  std::unique_lock lock(mutex_);
  const symbols::Bytes file = image->file_.value_or(symbols::Bytes());
  const Mapping holder = image->holder_;
  lock.unlock();

  std::string identity;
  std::string problem;
  std::shared_ptr<const symbols::FileNames> names;
  std::shared_ptr<const unwind::Table> table;
  std::optional<symbols::ElfFile> code;
  try {
    if (!symbols::ElfFile::has_magic(file)) image->jit_memory_ = process::is_shared_memory(image->mapping_);
    identity = code.emplace(file).identity();
    const os::Fd root = os::locate(process::proc_path(holder.pid, "root"));
    const symbols::DebugFile debug = symbols::find_debug_file(
        {code->build_id(), &*code, process::plain_path(holder), root.get(), debug_dirs_});
    names = std::make_shared<symbols::FileNames>(*code, debug);
    if (with_tables_)
      table =
          table_from([&] { return unwind::compile(file.fd(), debug.file ? debug.file->bytes().fd() : -1); });
  } catch (const symbols::BadFile& damage) {
    problem = fmt::format("the file {}; reinstall or rebuild it", damage.what());
  }
  const bool unchanged = is_unchanged(file.fd(), image->status_, holder);
  if (names && names->memory() > kReadAtOnce / 2) malloc_trim(0);

  lock.lock();
  image->loading_ = false;
  image->file_.reset();
  std::erase(holding_, image);
  image->unreadable_ = !unchanged || !names;
  image->ask_after_ = FileImage::kNotYet;
  image->problem_ = unchanged ? problem : kFileGone;
  if (unchanged) image->identity_ = identity;
  if (image->unreadable_) return;
  if (names->stripped() && symbols::debuginfod_configured()) {
    fetcher_.post(0, [self = shared_from_this(), image, code] { self->fetch(image, *code); });
  }
  publish(*image, std::move(names));
  publish(*image, std::move(table));
}

void FileImages::fetch(const Shared& image, const symbols::ElfFile& code) {
  const std::string id = code.build_id();
  if (image->identity_ != std::string(symbols::kBuildIdPrefix) + id) return;
  const symbols::DebugFile debug{symbols::fetch_from_debuginfod(id, symbols::Artifact::debug_file)};
  if (!debug.file) return;
  auto names = std::make_shared<symbols::FileNames>(code, debug);
  if (code.build_id() != id) return;  // It was rewritten meanwhile.
  const std::lock_guard lock(mutex_);
  publish(*image, std::move(names));
}

/// Called with the mutex held.
void FileImages::publish(FileImage& image, std::shared_ptr<const symbols::FileNames> names) {
  if (image.names_) memory_ -= image.names_->memory();
  if (names) memory_ += names->memory();
  image.names_ = std::move(names);
}

/// Called with the mutex held.
void FileImages::publish(FileImage& image, std::shared_ptr<const unwind::Table> table) {
  if (image.table_) memory_ -= image.table_->bytes().size();
  if (table) memory_ += table->bytes().size();
  image.table_ = std::move(table);
}

/// Called with the mutex held.
void FileImages::unload(FileImage& image) {
  publish(image, std::shared_ptr<const symbols::FileNames>());
  publish(image, std::shared_ptr<const unwind::Table>());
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
    std::optional<symbols::Bytes> closing;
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
  const std::size_t idle_memory = kNamesMemory * (with_tables_ ? 2 : 1);
  const std::size_t most_memory = kMostNamesMemory * (with_tables_ ? 2 : 1);
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<Nanos, decltype(shared_)::iterator>> by_age;
  std::size_t unused = 0;
  for (const auto& entry : shared_) unused += entry.second.use_count() == 1 ? 1 : 0;
  if (unused <= kMostUnusedImages && memory_ <= idle_memory) return;
  for (auto entry = shared_.begin(); entry != shared_.end(); ++entry) {
    by_age.emplace_back(entry->second->last_sample_, entry);
  }
  std::ranges::sort(by_age, {}, [](const auto& aged) { return aged.first; });
  for (const auto& [last_sample, entry] : by_age) {
    FileImage& image = *entry->second;
    if (entry->second.use_count() == 1 && (unused > kMostUnusedImages || memory_ > idle_memory)) {
      unload(image);
      shared_.erase(entry);
      --unused;
    } else if (image.names_ && memory_ > (last_sample < now - kIdleAfter ? idle_memory : most_memory)) {
      unload(image);
      image.wanted_ = false;
      image.ask_after_ = 0;
    }
  }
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
