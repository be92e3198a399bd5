// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/jit_images.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/untrusted_file.h"
#include "code/symbols/demangle.h"
#include "collect/naming/jit_follower.h"
#include "collect/process/mapped_file.h"
#include "collect/process/process_table.h"

namespace pmc::collect {
namespace {

constexpr std::size_t kMostRuntimes = 1024;
/// For each runtime, this many addresses without a name are stored apart, in case a map comes later.
constexpr std::size_t kMostOwed = 4096;
constexpr Nanos kShortestSlice = 2 * kMillisecond;
constexpr Nanos kLongestSlice = 500 * kMillisecond;
// How often a map is looked at: while its process is being sampled, and otherwise.
constexpr Nanos kBusyLook = 20 * kMillisecond;
constexpr Nanos kIdleLook = 500 * kMillisecond;
constexpr Nanos kBusyFor = 2 * kSecond;
/// A map may be written as its process ends, or just after.
constexpr Nanos kLinger = kSecond;
constexpr Nanos kForgetMaplessAfter = kMinute;

}  // namespace

/// One program in one process. Its io_pool share a lane, so only one of them runs at a time.
class JitImages::Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  Runtime(std::uint32_t pid, Nanos since, const JitImages& owner)
      : last_sample(since),
        pid_(pid),
        since_(since),
        identity_(fmt::format("jit:{}:{}", pid, os::wall_now())),
        io_pool_(owner.io_pool_),
        map_(symbols::parse_perf_map, owner.memory_),
        dump_(symbols::parse_jitdump, owner.memory_) {}

  std::atomic<Nanos> last_sample;
  std::atomic<Nanos> ended = process::kNever;
  std::atomic<bool> has_file = false;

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

  void look_soon() {
    if (look_asked_.exchange(true)) return;
    const bool posted = io_pool_->post(pid_, [self = shared_from_this()] {
      self->look_asked_ = false;
      self->look();
    });
    if (!posted) look_asked_ = false;
  }

  void open_dump(const Mapping& mapping) {
    io_pool_->post(pid_, [self = shared_from_this(), mapping] {
      if (self->closed_ || self->dump_.fd() >= 0) return;
      self->dump_.follow(os::open_located(process::locate_mapped_file(mapping, {}).place), false);
      if (self->dump_.fd() >= 0) self->has_file = true;
    });
  }

  std::vector<Frame> name(std::span<const std::uint64_t> addresses, Nanos from, Nanos to,
                          FrameWriter& writer) {
    const Module module = as_module();
    const std::uint32_t index = writer.add(module);
    std::vector<Frame> frames;
    for (const std::uint64_t address : addresses) {
      JitFollower::Answer answer = find(address, from, to);
      if (answer.kind == symbols::JitTable::Match::absent && owe(address, from, to)) {
        answer.function = {.start = address, .size = 1, .name = "[jit]", .named = false};
      }
      frames.push_back(answer.function.name.empty()
                           ? writer.unnamed(module, "[jit]")
                           : writer.frame(index, std::move(answer.function), address));
    }
    return frames;
  }

  /// Returns whether more names may yet come.
  bool name_late(FrameWriter& writer) {
    const bool last_chance = closed_;
    if (has_file) {
      const Module module = as_module();
      std::erase_if(owed_, [&](const auto& entry) {
        const auto& [address, times] = entry;
        const JitFollower::Answer answer = find(address, times.first, times.second);
        if (!answer.function.name.empty())
          writer.name_late(module, {.start = address, .size = 1, .name = answer.function.name});
        return answer.kind != symbols::JitTable::Match::absent;
      });
    }
    return owes() && !last_chance;
  }
  [[nodiscard]] bool owes() const { return !owed_.empty(); }

 private:
  Module as_module() { return {ModuleKind::jit, identity_, "[jit]", "", unnamed_reason()}; }

  JitFollower::Answer find(std::uint64_t address, Nanos from, Nanos to) {
    JitFollower::Answer answer = dump_.find(address, from, to);
    if (answer.kind == symbols::JitTable::Match::absent) answer = map_.find(address, from, to);
    if (answer.function.name.starts_with('_')) answer.function.name = symbols::demangle(answer.function.name);
    return answer;
  }

  /// A late name must hold for all the time in which its address was sampled.
  bool owe(std::uint64_t address, Nanos from, Nanos to) {
    if (owed_.size() >= kMostOwed && !owed_.contains(address)) return false;
    auto& [first, last] = owed_.try_emplace(address, from, to).first->second;
    first = std::min(first, from);
    last = std::max(last, to);
    return true;
  }

  std::string unnamed_reason() {
    for (JitFollower* follower : {&map_, &dump_}) {
      const std::string problem = follower->problem();
      if (!problem.empty()) return "the runtime's map " + problem + "; delete it and restart the process";
    }
    if (has_file)
      return "the runtime had not announced this code, or was replacing it; have it write its map as it runs";
    return "the process wrote no /tmp/perf-PID.map of its own; run node with --perf-basic-prof, or "
           "`jcmd PID Compiler.perfmap` for java";
  }

  void look() {
    if (closed_) return;
    if (check_process()) find_map();
    map_.read();
    dump_.read();
  }

  /// Whether a map under its pid would still be its own.
  bool check_process() {
    const Nanos now = os::monotonic_now();
    if (!looked_) {
      looked_ = true;
      folder_ = os::locate(process::proc_path(pid_, ""));
      credentials_ = process::credentials_of(pid_);
    }
    // The descriptor stays with the process, even if its pid is used again.
    if (os::Fd root{openat(folder_.get(), "root", O_PATH | O_CLOEXEC)}) {
      tmp_ = os::locate_without_links(root.get(), "/tmp");
      if (map_.fd() < 0 && now >= next_credentials_) refresh_credentials(now);
      return true;
    }
    if (faccessat(folder_.get(), "stat", F_OK, 0) == 0) return true;
    if (ended == process::kNever) ended = now;
    return !os::locate(process::proc_path(pid_, ""));
  }

  /// A service may drop its privileges after it has started.
  void refresh_credentials(Nanos now) {
    next_credentials_ = now + kIdleLook;
    if (auto credentials = process::credentials_of(pid_)) credentials_ = credentials;
  }

  /// /tmp is open to all, so the file must be the process's own, and newer than the process.
  void find_map() {
    const std::string name = fmt::format("/perf-{}.map", credentials_ ? credentials_->own_pid : pid_);
    const os::Fd place = os::locate_without_links(tmp_ ? tmp_->get() : AT_FDCWD, tmp_ ? name : "/tmp" + name);
    struct stat status {};
    if (!place || fstat(place.get(), &status) != 0 || status.st_ino == map_inode_) return;
    const uid_t owner = credentials_ ? credentials_->uid : geteuid();
    if (status.st_uid != owner && (status.st_uid != 0 || status.st_nlink != 1)) return;
    os::Fd file = os::open_located(place);
    if (!file) return;
    const Nanos suspended = os::read_clock(CLOCK_BOOTTIME) - os::monotonic_now();
    const Nanos started = credentials_ ? credentials_->started - suspended : since_ - kSecond;
    const bool stale = process::written_by(status.st_mtim) < started;
    map_.read();  // The last of the file that this one replaces.
    map_.follow(std::move(file), stale);
    map_inode_ = status.st_ino;
    if (!stale) has_file = true;
  }

  void close() {
    closed_ = true;
    map_.close();
    dump_.close();
    tmp_.reset();
    folder_.reset();
  }

  const std::uint32_t pid_;
  const Nanos since_;
  const std::string identity_;
  const std::shared_ptr<IoPool> io_pool_;
  std::atomic<bool> look_asked_ = false;
  JitFollower map_;
  JitFollower dump_;

  std::map<std::uint64_t, std::pair<Nanos, Nanos>> owed_;  ///< For the writing thread.

  bool looked_ = false;
  std::atomic<bool> closed_ = false;
  os::Fd folder_;
  /// Its own /tmp, once it has been seen alive. This outlasts a container, whose mounts go when it ends.
  std::optional<os::Fd> tmp_;
  std::optional<process::Credentials> credentials_;
  Nanos next_credentials_ = 0;
  ino_t map_inode_ = 0;
};

class JitImages::Slice : public Image {
 public:
  Slice(JitImages& owner, std::shared_ptr<Runtime> runtime, Nanos from)
      : owner_(owner), runtime_(std::move(runtime)), from_(from), to_(from) {}

  bool extend(Nanos time, Nanos longest) {
    if (time < from_ || time > from_ + longest) return false;
    if (time > to_.load(std::memory_order_relaxed)) to_.store(time, std::memory_order_relaxed);
    return true;
  }
  [[nodiscard]] bool is_named_late() const override { return true; }
  void prepare() override { runtime_->look_soon(); }
  std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) override {
    std::vector<Frame> frames = runtime_->name(offsets, from_, to_, writer);
    if (runtime_->owes()) owner_.owing_.insert(runtime_);
    return frames;
  }

 private:
  JitImages& owner_;
  const std::shared_ptr<Runtime> runtime_;
  const Nanos from_;
  std::atomic<Nanos> to_;
};

JitImages::JitImages()
    : io_pool_(std::make_shared<IoPool>()),
      memory_(std::make_shared<std::atomic<std::size_t>>(0)),
      slice_length_(kShortestSlice) {}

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
  if (!entry->slice || !entry->slice->extend(time, slice_length_)) {
    entry->slice = std::make_shared<Slice>(*this, entry->runtime, time);
    entry->runtime->last_sample = time;
  }
  return entry->slice;
}

void JitImages::supervise(Nanos released) {
  io_pool_->supervise();
  if (released - counted_since_ < kSecond) return;
  // Samples in different slices are counted apart. On a large machine longer slices keep that cheap.
  const Nanos busy_cpus = static_cast<Nanos>(samples_) * kMillisecond / (released - counted_since_);
  slice_length_ = std::clamp(busy_cpus * kShortestSlice, kShortestSlice, kLongestSlice);
  counted_since_ = released;
  samples_ = 0;
  std::erase_if(entries_, [released](const auto& entry) {
    Runtime& runtime = *entry.second.runtime;
    if (!runtime.has_file && runtime.last_sample < released - kForgetMaplessAfter) runtime.ended = 0;
    return runtime.ended < released;
  });
}

void JitImages::wait() {
  for (const std::shared_ptr<Runtime>& runtime : owing_) runtime->look_soon();
  io_pool_->wait(10 * kSecond);
}

void JitImages::name_late(FrameWriter& writer) {
  std::erase_if(owing_, [&](const std::shared_ptr<Runtime>& runtime) { return !runtime->name_late(writer); });
}

}  // namespace pmc::collect
