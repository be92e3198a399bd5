// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/attribution.h"

#include <algorithm>

#include "base/os/cgroups.h"
#include "base/os/process_tree.h"
#include "collect/naming/idle_samples.h"
#include "collect/naming/kernel_names.h"
#include "collect/naming/precise_stacks.h"
#include "collect/runtimes/plumbing.h"
#include "collect/source/scope.h"

namespace pmc::collect {
namespace {

/// Where samples do not tell a process's cgroup, it is read from /proc this often while it is sampled.
constexpr Nanos kReadCgroupEvery = 500 * kMillisecond;
/// A container's name cannot come late, so it gets a moment even in a window that is overdue.
constexpr Nanos kLeastCgroupWait = 100 * kMillisecond;
constexpr Nanos kMostCgroupWait = 5 * kSecond;
/// Sampling starts this much later at most, so that the interpreters that run already have frames at once.
constexpr Nanos kLongestFirstAttach = 500 * kMillisecond;

std::shared_ptr<Image> unknown_code(const char* identity, const char* reason) {
  return std::make_shared<OpaqueImage>(Module{ModuleKind::unknown, identity, kUnknownName, "", reason},
                                       false);
}

/// The indices of the locations, by image and then by offset.
std::vector<std::uint32_t> in_naming_order(const std::vector<CodeLocation>& locations) {
  struct Key {
    std::pair<const Image*, std::uint64_t> place;
    std::uint32_t index;
  };
  std::vector<Key> keys;  // Indices alone would be sorted with a cache miss for each comparison.
  keys.reserve(locations.size());
  for (const auto& [image, offset] : locations)
    keys.push_back({{image.get(), offset}, static_cast<std::uint32_t>(keys.size())});
  std::ranges::sort(keys, {}, &Key::place);
  std::vector<std::uint32_t> order(keys.size());
  std::ranges::transform(keys, order.begin(), &Key::index);
  return order;
}

}  // namespace

Attribution::Attribution(const Options& options)
    : options_(options),
      symbolizer_(std::make_shared<code::Symbolizer>(options.debug_dirs, options.unwind_tables)),
      reads_cgroups_(os::samples_may_miss_cgroups()),
      all_pids_(source::in_first_pid_namespace()),
      unknown_(unknown_code("unknown",
                            "no mapping was known there, as records were lost or the process is out of "
                            "sight; sample as root on the host")),
      guest_(unknown_code("guest", "a virtual machine was running; sample inside the guest")) {}

Attribution::~Attribution() {
  if (keeper_) keeper_->stop();
  files_->stop();
  cgroups_->stop();
}

void Attribution::scan() {
  cgroups_->scan();
  processes_.scan(options_.whole_machine ? os::numbered_entries("/proc")
                                         : os::with_descendants(options_.pids));
  runtimes_.wait(kLongestFirstAttach);
}

void Attribution::notice(const Record& record) {
  std::visit(
      [this](const auto& kind) {
        if constexpr (requires { processes_.notice(kind); }) processes_.notice(kind);
      },
      record);
  // Service managers move a process just before its exec.
  if (const auto* rename = std::get_if<Rename>(&record); rename != nullptr && rename->exec && reads_cgroups_)
    cgroups_->read_after_exec(rename->pid, rename->time);
  if (const auto* cgroup = std::get_if<NewCgroup>(&record)) cgroups_->add(*cgroup);
}

Nanos Attribution::look_ahead(const std::vector<Record>& records, Nanos complete) {
  runtimes_.look_ahead(records);
  if (!reads_cgroups_) return processes_.look_ahead(records, complete);
  if (complete == process::kNever) cgroups_->wait(CgroupNames::kLongestHold);
  return processes_.look_ahead(records, complete, cgroups_->oldest_unread());
}

void Attribution::apply(const Record& record) {
  if (const auto* fork = std::get_if<Fork>(&record); fork != nullptr && reads_cgroups_) {
    if (process::Process* parent = processes_.table().find(fork->parent_pid)) update_cgroup(*parent);
  }
  std::visit(
      [this](const auto& kind) {
        if constexpr (requires { processes_.apply(kind); }) processes_.apply(kind);
        if constexpr (requires { kernel_.apply(kind); }) kernel_.apply(kind);
      },
      record);
}

void Attribution::advance(Nanos released) {
  processes_.advance(released);
  files_->supervise();
  if (keeper_) keeper_->supervise();
  jit_.supervise(released);
  runtimes_.advance(released);
  if (options_.thrift) kernel_.look_seldom(options_.thrift(false));
  cgroups_->supervise();
}

const std::shared_ptr<const Task>& Attribution::task_without_process(const Sample& sample) {
  const bool is_idle = sample.context == Context::idle || (all_pids_ && sample.mode == Mode::kernel);
  return sample.pid == 0 && is_idle ? idle_ : nobody_;
}

bool Attribution::tells_cgroup(const Sample& sample) const {
  return sample.cgroup != 0 && !(reads_cgroups_ && (sample.cgroup & ~kV1Cgroup) == kTopCgroup);
}

void Attribution::update_cgroup(process::Process& process) {
  if (auto path = cgroups_->path_of_process(process.pid, std::max(process.born, process.cgroup_read))) {
    process.cgroup = std::move(*path);
  }
}

void Attribution::describe(const Sample& sample, process::Process& process, process::Thread& thread) {
  const bool told = tells_cgroup(sample);
  const auto path = told ? cgroups_->path_of(sample.cgroup, sample.tid) : std::nullopt;
  const bool stale = processes_.is_stale(process, sample.time);
  const bool named = thread.has_name && process.has_name;
  if (!named) processes_.rescan_names(sample);
  if (!told) {
    update_cgroup(process);
    if (sample.time - process.cgroup_asked >= kReadCgroupEvery) {
      process.cgroup_asked = sample.time;
      cgroups_->read_soon(process.pid);
    }
  }
  // A process that has given itself a name goes by that alone.
  const bool has_script = process.script && process::is_interpreter(process.name);
  const bool awaits_script = has_script && !process.script->known;
  const std::string name =
      process_name(process.name, has_script && !awaits_script ? process.script->name : "");
  Task task{sample.pid, sample.tid, process.has_name && !stale ? name : kUnknownName,
            thread.has_name && !stale ? thread.name : kUnknownName};
  // A process may have been moved since /proc was read, so that only stands in for a missing ID.
  task.cgroup = told ? path.value_or("") : process.cgroup;
  task.container = cgroups_->container_of(task.cgroup);
  if (!thread.task || *thread.task != task) {
    processes_.table().grow(sizeof thread + sizeof task + task.cgroup.size());
    thread.task = std::make_shared<const Task>(std::move(task));
  }
  thread.task_cgroup = sample.cgroup;
  thread.task_renames = process.renames;
  thread.task_expires = stale || awaits_script ? 0
                        : named && path        ? process::kNever
                                               : sample.time + 10 * kMillisecond;
}

const std::shared_ptr<const Task>& Attribution::task_of(const Sample& sample) {
  if (sample.pid == 0 || sample.pid == kReleasedId) return task_without_process(sample);
  process::Process& process = processes_.table().at(sample.pid);
  process::Thread& thread = process.threads[sample.tid];
  thread.sampled_at = sample.time;
  if (!thread.task || thread.task_cgroup != sample.cgroup || sample.time > thread.task_expires ||
      thread.task_renames != process.renames || processes_.is_stale(process, sample.time)) {
    describe(sample, process, thread);
  }
  return thread.task;
}

CodeLocation Attribution::locate_in(process::Process& process, const Sample& sample, std::uint64_t address) {
  process::Range* range = process.space.find(address);
  if (range == nullptr || !process.is_sure_of(*range, sample.time)) {
    processes_.rescan(process, sample, address);
    return {};
  }
  range->sampled = true;
  if (!range->image && range->file) processes_.open(*range, sample);
  // Ranges hold no other kind of image.
  auto* file = static_cast<FileImage*>(range->image.get());
  if (auto successor = file != nullptr ? file->successor() : nullptr) {
    file = successor.get();
    range->image = std::move(successor);
  }
  if (file == nullptr || file->is_jit_memory()) {
    auto image = jit_.image_at(sample.pid, process.born, sample.time);
    return {image, image ? address : 0};
  }
  const bool is_wanted = file->note_sample(sample.time);
  const std::optional<FileImage::Use> use = keeper_ ? file->note_frame(sample.time) : std::nullopt;
  const bool has_unseen_runtime =
      file->holds_runtime() && options_.runtime_walker && !runtimes_.find(sample.pid, sample.time);
  if (is_wanted || use || has_unseen_runtime) {
    Mapping seen = file->mapping();
    seen.pid = sample.pid;
    seen.tid = sample.tid;
    seen.start = range->start;
    seen.length = range->end - range->start;
    const std::vector<std::uint32_t> relatives = processes_.ancestors_of(process);
    if (is_wanted) files_->want(file->shared_from_this(), seen, relatives);
    if (use) keeper_->offer({file->shared_from_this(), *use, seen, relatives});
    seen.time = sample.time;
    seen.offset = range->offset;
    if (has_unseen_runtime) runtimes_.suspect(seen);
  }
  return {range->image, address - range->start + range->offset};
}

CodeLocation Attribution::locate(const Sample& sample, std::uint64_t address, Mode mode) {
  if (mode == Mode::kernel) return kernel_.locate(address, sample.time);
  if (mode == Mode::guest) return {guest_, 0};
  process::Process* process = processes_.trusted(sample.pid, sample.time);
  return process != nullptr ? locate_in(*process, sample, address) : CodeLocation{};
}

const process::Process* Attribution::process_of(const Sample& sample) {
  return processes_.trusted(sample.pid, sample.time);
}

void Attribution::name(Tally& tally, const NameWait& limit) {
  const std::vector<CodeLocation>& locations = tally.locations;
  const std::vector<std::uint32_t> order = in_naming_order(locations);
  std::vector<std::uint64_t> offsets;
  const auto each_image = [&](const auto& use) {
    for (auto first = order.begin(), last = first; first != order.end(); first = last) {
      const auto& image = locations[*first].image;
      last = std::find_if(first, order.end(), [&](std::uint32_t i) { return locations[i].image != image; });
      offsets.clear();
      for (const std::uint32_t i : std::span(first, last)) offsets.push_back(locations[i].offset);
      use(image ? *image : *unknown_, std::span(first, last));
    }
  };
  each_image([&](Image& image, std::span<const std::uint32_t> /*indices*/) { image.prepare(offsets); });
  for (const Task& task : tally.window.tasks) cgroups_->container_of(task.cgroup);
  jit_.wait(limit);
  files_->wait(limit);
  kernel_.wait();
  cgroups_->wait(std::clamp(limit.deadline - os::monotonic_now(), kLeastCgroupWait, kMostCgroupWait));

  for (Task& task : tally.window.tasks) task.container = cgroups_->container_of(task.cgroup);
  FrameWriter writer(tally.window, late_names_);
  files_->collect(writer, tally.window.late_frames);
  late_names_.collect(*symbolizer_, writer, tally.window.late_names);
  jit_.collect(writer, tally.window.late_names);
  tally.window.frames.resize(locations.size());
  each_image([&](Image& image, std::span<const std::uint32_t> indices) {
    const std::vector<Frame> frames = image.name(offsets, writer);
    for (std::size_t i = 0; i < frames.size(); ++i) tally.window.frames[indices[i]] = frames[i];
  });
  demangle_kernel_names(*symbolizer_, kernel_names_id_, tally.window);
  join_precise_stacks(tally.window);
  set_idle_apart(tally, options_.knows_contexts);
  mark_plumbing(tally.window);
}

void Attribution::wait_for_copies(const NameWait& limit) {
  if (keeper_) keeper_->wait(limit);
}

bool Attribution::wait_for_late_names(const NameWait& limit) {
  const bool maps_read = jit_.wait(limit);
  return files_->wait_for_pending(limit) && maps_read;
}

void Attribution::resume(const std::vector<PendingModule>& modules) {
  files_->resume(modules);
  for (const auto& [module, offsets] : modules) {
    if (module.kind == ModuleKind::jit) jit_.resume(module, offsets);
  }
}

NamingBacklog Attribution::backlog() const {
  NamingBacklog backlog = files_->backlog();
  const JitImages::Backlog maps = jit_.backlog();
  backlog.maps = maps.runtimes;
  backlog.map_bytes = maps.bytes;
  return backlog;
}

}  // namespace pmc::collect
