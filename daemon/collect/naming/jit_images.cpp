// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/jit_images.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/process_tree.h"
#include "base/os/untrusted_file.h"
#include "collect/process/mapped_file.h"
#include "collect/process/process_table.h"

namespace pmc::collect {
namespace {

constexpr std::size_t kMostRuntimes = 1024;
constexpr Nanos kShortestInterval = 2 * kMillisecond;
constexpr Nanos kLongestInterval = 500 * kMillisecond;
// How often a map is looked at: while its process is being sampled, and otherwise.
constexpr Nanos kBusyLook = 20 * kMillisecond;
constexpr Nanos kIdleLook = 500 * kMillisecond;
constexpr Nanos kBusyFor = 2 * kSecond;
/// A map may be written as its process ends, or just after.
constexpr Nanos kLinger = kSecond;
constexpr Nanos kForgetMaplessAfter = kMinute;

}  // namespace

/// One program in one process. Its jobs share a strand, so only one of them runs at a time.
/// It `has_late_names` once it has a map or a jitdump, and `expects_names` until those are closed.
class JitImages::Runtime : public NamedCode, public std::enable_shared_from_this<Runtime> {
 public:
  Runtime(std::uint32_t pid, Nanos since, const JitImages& owner)
      : NamedCode(owner.symbolizer_->new_id()),
        last_sample(since),
        pid_(pid),
        since_(since),
        identity_(fmt::format("jit:{}:{}", pid, os::wall_now())),
        io_pool_(owner.io_pool_),
        symbolizer_(owner.symbolizer_) {
    expects_names = true;
  }
  ~Runtime() override { symbolizer_->forget(id); }

  std::atomic<Nanos> last_sample;
  std::atomic<Nanos> ended = process::kNever;

  void keep_looking(Nanos delay) {
    io_pool_->post(
        pid_,
        [self = shared_from_this()] {
          self->look();
          const Nanos now = os::monotonic_now();
          if (self->ended <= now - kLinger) return self->close();
          // Looks fall on a common grid, so that many processes cost one wake-up.
          const Nanos every = now - self->last_sample < kBusyFor ? kBusyLook : kIdleLook;
          self->keep_looking(every - now % every);
        },
        delay);
  }

  void refresh() override {
    if (look_asked_.exchange(true)) return;
    const bool posted = io_pool_->post(pid_, [self = shared_from_this()] {
      self->look_asked_ = false;
      self->look();
    });
    if (!posted) look_asked_ = false;
  }

  void open_dump(const Mapping& mapping) {
    io_pool_->post(pid_, [self = shared_from_this(), mapping] {
      if (!self->expects_names || self->dump_.file) return;
      self->dump_.file = os::open_located(process::locate_mapped_file(mapping, {}).path_fd);
      if (self->dump_.file) self->has_late_names = true;
    });
  }

  /// A window has thousands of intervals, so one request names many. Returns this one's number in the queue.
  std::size_t enqueue(std::span<const std::uint64_t> addresses, Nanos from, Nanos to) {
    const std::size_t first = queue_.addresses.size();
    queue_.addresses.insert(queue_.addresses.end(), addresses.begin(), addresses.end());
    queue_.intervals.push_back({first, queue_.addresses.size(), from, to});
    return queue_.intervals.size() - 1;
  }

  std::vector<Frame> name(std::size_t number, FrameWriter& writer) {
    const Queued& interval = queue_.intervals[number];
    if (interval.first - batch_.first >= batch_.lookups.size()) ask_from(number);
    const Module home = module(batch_.names.unnamed_reason);
    const std::uint32_t index = writer.add(home);
    std::vector<Frame> frames;
    for (std::size_t i = interval.first - batch_.first; i < interval.end - batch_.first; ++i) {
      const code::Lookup& lookup = batch_.lookups[i];
      // An address that has not been announced is stored apart, in case a map comes later.
      const Function unnamed{.start = lookup.offset, .size = 1, .name = "[jit]", .named = false};
      const bool waits = batch_.names.indices[i] == code::Names::kAbsent &&
                         writer.late_names().expect(shared_from_this(), unnamed, lookup.from, lookup.to);
      const Function* function = waits ? &unnamed : batch_.names.of(i);
      frames.push_back(function != nullptr ? writer.frame(index, *function, lookup.offset)
                                           : writer.unnamed(home, "[jit]"));
    }
    if (number + 1 == queue_.intervals.size()) {
      queue_ = {};
      batch_ = {};
    }
    return frames;
  }

  Module module(const std::string& unnamed_reason) override {
    const char* usual =
        has_late_names
            ? "the runtime had not announced this code, or was replacing it; have it write its map as it runs"
            : "the process wrote no /tmp/perf-PID.map of its own; run node with --perf-basic-prof, or "
              "`jcmd PID Compiler.perfmap` for java";
    return {ModuleKind::jit, identity_, "[jit]", "", unnamed_reason.empty() ? usual : unnamed_reason};
  }

 private:
  using Update = code::JitUpdate;
  struct JitFile {
    Update::Format format;
    os::Fd file;
    Update::From from = Update::From::start;
    std::pair<off_t, Nanos> seen;  ///< Its size and the time of its last change.
    Nanos looked = 0;
  };
  struct Queued {
    std::size_t first;  ///< Its addresses in the queue.
    std::size_t end;
    Nanos from;
    Nanos to;
  };
  struct Queue {
    std::vector<std::uint64_t> addresses;
    std::vector<Queued> intervals;
  };
  struct Batch {
    std::size_t first = 0;
    std::vector<code::Lookup> lookups;
    code::Names names;
  };

  void ask_from(std::size_t number) {
    batch_ = {queue_.intervals[number].first};
    for (; number < queue_.intervals.size() && batch_.lookups.size() < kMostLookups; ++number) {
      const auto& [first, end, from, to] = queue_.intervals[number];
      for (std::size_t i = first; i < end; ++i) batch_.lookups.push_back({queue_.addresses[i], from, to});
    }
    batch_.names = symbolizer_->name(id, batch_.lookups);
  }

  void look() {
    if (!expects_names) return;
    if (check_process()) find_map();
    read(map_);
    read(dump_);
  }

  /// The Symbolizer is called only if the file has changed.
  void read(JitFile& jit) {
    const Nanos before = std::exchange(jit.looked, os::monotonic_now());
    struct stat status {};
    if (!jit.file || fstat(jit.file.get(), &status) != 0) return;
    const std::pair<off_t, Nanos> now(status.st_size,
                                      status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec);
    if (std::exchange(jit.seen, now) == now && jit.from == Update::From::last_read) return;
    const Nanos latest = std::clamp(process::written_by(status.st_ctim), before, os::monotonic_now());
    symbolizer_->read_jit(id, {jit.format, std::exchange(jit.from, Update::From::last_read), jit.file.get(),
                               static_cast<std::uint64_t>(status.st_size), before, latest});
  }

  /// Whether a map under its pid would still be its own.
  bool check_process() {
    const Nanos now = os::monotonic_now();
    if (!looked_) {
      looked_ = true;
      folder_ = os::locate(os::proc_path(pid_, ""));
      credentials_ = process::credentials_of(pid_);
    }
    // The descriptor stays with the process, even if its pid is used again.
    if (os::Fd root{openat(folder_.get(), "root", O_PATH | O_CLOEXEC)}) {
      tmp_ = os::locate_without_links(root.get(), "/tmp");
      if (!map_.file && now >= next_credentials_) refresh_credentials(now);
      return true;
    }
    if (faccessat(folder_.get(), "stat", F_OK, 0) == 0) return true;
    if (ended == process::kNever) ended = now;
    return !os::locate(os::proc_path(pid_, ""));
  }

  /// A service may drop its privileges after it has started.
  void refresh_credentials(Nanos now) {
    next_credentials_ = now + kIdleLook;
    if (auto credentials = process::credentials_of(pid_)) credentials_ = credentials;
  }

  /// /tmp is open to all, so the file must be the process's own, and newer than the process.
  void find_map() {
    const std::string name = fmt::format("/perf-{}.map", credentials_ ? credentials_->own_pid : pid_);
    const os::Fd path_fd =
        os::locate_without_links(tmp_ ? tmp_->get() : AT_FDCWD, tmp_ ? name : "/tmp" + name);
    struct stat status {};
    if (!path_fd || fstat(path_fd.get(), &status) != 0 || status.st_ino == map_inode_) return;
    const uid_t owner = credentials_ ? credentials_->uid : geteuid();
    if (status.st_uid != owner && (status.st_uid != 0 || status.st_nlink != 1)) return;
    os::Fd file = os::open_located(path_fd);
    if (!file) return;
    const Nanos suspended = os::read_clock(CLOCK_BOOTTIME) - os::monotonic_now();
    const Nanos started = credentials_ ? credentials_->started - suspended : since_ - kSecond;
    const bool stale = process::written_by(status.st_mtim) < started;
    read(map_);  // The last of the file that this one replaces.
    map_.file = std::move(file);
    map_.from = stale ? Update::From::end : Update::From::start;
    map_inode_ = status.st_ino;
    if (!stale) has_late_names = true;
  }

  void close() {
    expects_names = false;
    map_.file.reset();
    dump_.file.reset();
    tmp_.reset();
    folder_.reset();
  }

  const std::uint32_t pid_;
  const Nanos since_;
  const std::string identity_;
  const std::shared_ptr<IoPool> io_pool_;
  std::atomic<bool> look_asked_ = false;
  const std::shared_ptr<code::Symbolizer> symbolizer_;
  Queue queue_;  ///< These two are for the writing thread.
  Batch batch_;

  JitFile map_{Update::Format::perf_map};
  JitFile dump_{Update::Format::jitdump};
  bool looked_ = false;
  os::Fd folder_;
  /// Its own /tmp, once it has been seen alive. This outlasts a container, whose mounts go when it ends.
  std::optional<os::Fd> tmp_;
  std::optional<process::Credentials> credentials_;
  Nanos next_credentials_ = 0;
  ino_t map_inode_ = 0;
};

class JitImages::Interval : public Image {
 public:
  Interval(std::shared_ptr<Runtime> runtime, Nanos from)
      : runtime_(std::move(runtime)), from_(from), to_(from) {}

  bool extend(Nanos time, Nanos longest) {
    if (time < from_ || time > from_ + longest) return false;
    if (time > to_.load(std::memory_order_relaxed)) to_.store(time, std::memory_order_relaxed);
    return true;
  }
  [[nodiscard]] bool is_named_late() const override { return true; }
  void prepare(std::span<const std::uint64_t> offsets) override {
    runtime_->refresh();
    number_ = runtime_->enqueue(offsets, from_, to_);
  }
  std::vector<Frame> name(std::span<const std::uint64_t> /*offsets*/, FrameWriter& writer) override {
    return runtime_->name(number_, writer);
  }

 private:
  const std::shared_ptr<Runtime> runtime_;
  const Nanos from_;
  std::atomic<Nanos> to_;
  std::size_t number_ = 0;
};

JitImages::JitImages(std::shared_ptr<code::Symbolizer> symbolizer)
    : io_pool_(std::make_shared<IoPool>()),
      symbolizer_(std::move(symbolizer)),
      interval_length_(kShortestInterval) {}

JitImages::~JitImages() {
  io_pool_->stop();
}

JitImages::Entry* JitImages::entry_for(std::uint32_t pid, Nanos born, Nanos time) {
  for (auto at = entries_.lower_bound({pid, born}); at != entries_.end() && at->first.first == pid; ++at) {
    if (at->first.second <= time && at->second.runtime->ended >= time) return &at->second;
  }
  if (entries_.size() >= kMostRuntimes) return nullptr;
  Entry& entry = entries_[{pid, time}];
  entry = {std::make_shared<Runtime>(pid, time, *this), nullptr};
  entry.runtime->keep_looking(0);
  return &entry;
}

void JitImages::watch(const Mapping& mapping) {
  const Entry* entry = entry_for(mapping.pid, 0, mapping.time);
  if (entry != nullptr && process::kind_of(mapping) == process::MappingKind::jitdump) {
    entry->runtime->open_dump(mapping);
  }
}

void JitImages::end(std::uint32_t pid, Nanos time) {
  for (auto at = entries_.lower_bound({pid, 0}); at != entries_.end() && at->first < std::pair(pid, time);
       ++at) {
    at->second.runtime->ended = std::min(at->second.runtime->ended.load(), time);
  }
}

std::shared_ptr<Image> JitImages::image_at(std::uint32_t pid, Nanos born, Nanos time) {
  Entry* entry = entry_for(pid, born, time);
  if (entry == nullptr) return nullptr;
  ++samples_;
  if (!entry->interval || !entry->interval->extend(time, interval_length_)) {
    entry->interval = std::make_shared<Interval>(entry->runtime, time);
    entry->runtime->last_sample = time;
  }
  return entry->interval;
}

void JitImages::supervise(Nanos released) {
  io_pool_->supervise();
  if (released - counted_since_ < kSecond) return;
  // Samples in different intervals are counted apart. On a large machine longer intervals keep that cheap.
  const Nanos busy_cpus = static_cast<Nanos>(samples_) * kMillisecond / (released - counted_since_);
  interval_length_ = std::clamp(busy_cpus * kShortestInterval, kShortestInterval, kLongestInterval);
  counted_since_ = released;
  samples_ = 0;
  std::erase_if(entries_, [released](const auto& entry) {
    Runtime& runtime = *entry.second.runtime;
    if (!runtime.has_late_names && runtime.last_sample < released - kForgetMaplessAfter) runtime.ended = 0;
    return runtime.ended < released;
  });
}

void JitImages::wait() {
  io_pool_->wait(10 * kSecond);
}

}  // namespace pmc::collect
