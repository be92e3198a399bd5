// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/attribution.h"

#include <algorithm>
#include <numeric>

#include "base/model/idle.h"
#include "base/os/cgroups.h"
#include "base/os/process_tree.h"
#include "collect/naming/cgroup_names.h"
#include "collect/naming/idle_samples.h"
#include "collect/naming/kernel_images.h"
#include "collect/naming/process_watch.h"
#include "collect/source/scope.h"

namespace pmc::collect {
namespace {

/// What the kernel reports for a thread that has already given up its IDs.
constexpr std::uint32_t kReleasedId = UINT32_MAX;
/// Where samples do not tell a process's cgroup, it is read from /proc this often while it is sampled.
constexpr Nanos kReadCgroupEvery = 500 * kMillisecond;

/// Code of which only one thing can be said.
class OpaqueImage : public Image {
 public:
  explicit OpaqueImage(Module module) : module_(std::move(module)) {}
  std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) override {
    return {offsets.size(), writer.unnamed(module_, module_.name)};
  }

 private:
  Module module_;
};

/// The indices of the locations, by image and then by offset.
std::vector<std::uint32_t> in_naming_order(const std::vector<CodeLocation>& locations) {
  std::vector<std::uint32_t> order(locations.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](std::uint32_t i) { return std::pair(locations[i].image.get(), locations[i].offset); });
  return order;
}

}  // namespace

struct Attribution::Parts {
  explicit Parts(const Options& given)
      : options(given),
        symbolizer(std::make_shared<code::Symbolizer>(given.debug_dirs, given.unwind_tables)) {}

  const std::shared_ptr<const Task>& task_without_process(const Sample& sample);
  [[nodiscard]] bool tells_cgroup(const Sample& sample) const;
  void update_cgroup(process::Process& process);
  void describe(const Sample& sample, process::Process& process, process::Thread& thread);
  CodeLocation locate_in(process::Process& process, const Sample& sample, std::uint64_t address);

  const Options options;
  const std::shared_ptr<code::Symbolizer> symbolizer;
  const std::shared_ptr<FileImages> files = std::make_shared<FileImages>(symbolizer);
  JitImages jit{symbolizer};
  LateNames late_names;
  KernelImages kernel;
  const std::shared_ptr<CgroupNames> cgroups = std::make_shared<CgroupNames>();
  ProcessWatch processes{*files, jit};
  const bool cgroup_v1 = os::perf_uses_cgroup_v1();

  /// In any other PID namespace, pid 0 stands for every process outside it too.
  const bool all_pids = source::in_first_pid_namespace();
  const std::shared_ptr<const Task> idle = std::make_shared<Task>(Task{0, 0, kIdleName, kIdleName});
  const std::shared_ptr<const Task> nobody = std::make_shared<Task>(Task{0, 0, kUnknownName, kUnknownName});
  const std::shared_ptr<Image> unknown = std::make_shared<OpaqueImage>(Module{
      ModuleKind::unknown, "unknown", kUnknownName, "",
      "no mapping was known there, as records were lost or the process is out of sight; sample as root "
      "on the host"});
  const std::shared_ptr<Image> guest =
      std::make_shared<OpaqueImage>(Module{ModuleKind::unknown, "guest", kUnknownName, "",
                                           "a virtual machine was running; sample inside the guest"});
};

Attribution::Attribution(const Options& options) : parts_(std::make_unique<Parts>(options)) {}

Attribution::~Attribution() {
  parts_->files->stop();
  parts_->cgroups->stop();
}

void Attribution::scan() {
  const Options& options = parts_->options;
  parts_->cgroups->scan();
  parts_->processes.scan(options.whole_machine ? process::running_processes()
                                               : os::with_descendants(options.pids));
}

void Attribution::notice(const Record& record) {
  if (const auto* mapping = std::get_if<Mapping>(&record)) parts_->processes.notice(*mapping);
  if (const auto* rename = std::get_if<Rename>(&record)) {
    parts_->processes.notice(*rename);
    // Service managers move a process just before its exec.
    if (rename->exec && parts_->cgroup_v1) parts_->cgroups->read_soon(rename->pid);
  }
  if (const auto* cgroup = std::get_if<NewCgroup>(&record)) parts_->cgroups->add(*cgroup);
}

void Attribution::apply(const Record& record) {
  if (const auto* fork = std::get_if<Fork>(&record); fork != nullptr && parts_->cgroup_v1) {
    if (process::Process* parent = parts_->processes.table().find(fork->parent_pid))
      parts_->update_cgroup(*parent);
  }
  std::visit(
      [this](const auto& kind) {
        if constexpr (requires { parts_->processes.apply(kind); }) parts_->processes.apply(kind);
        if constexpr (requires { parts_->kernel.apply(kind); }) parts_->kernel.apply(kind);
      },
      record);
}

void Attribution::advance(Nanos released) {
  parts_->processes.advance(released);
  parts_->files->supervise();
  parts_->jit.supervise(released);
  parts_->cgroups->supervise();
}

const std::shared_ptr<const Task>& Attribution::Parts::task_without_process(const Sample& sample) {
  const bool is_idle = sample.context == Context::idle || (all_pids && sample.mode == Mode::kernel);
  return sample.pid == 0 && is_idle ? idle : nobody;
}

/// With cgroup v1, a process at the top of one hierarchy may be in a service or container of another:
/// systemd, for one, leaves perf_event's alone.
bool Attribution::Parts::tells_cgroup(const Sample& sample) const {
  return sample.cgroup != 0 && !(cgroup_v1 && (sample.cgroup & ~kV1Cgroup) == kTopCgroup);
}

void Attribution::Parts::update_cgroup(process::Process& process) {
  if (auto path = cgroups->path_of_process(process.pid, std::max(process.born, process.scanned))) {
    process.cgroup = std::move(*path);
  }
}

void Attribution::Parts::describe(const Sample& sample, process::Process& process, process::Thread& thread) {
  const bool told = tells_cgroup(sample);
  const auto path = told ? cgroups->path_of(sample.cgroup) : std::nullopt;
  const bool whole = thread.has_name && process.has_name && (!told || path);
  if (!whole) processes.rescan(process, sample.time);
  if (!told) {
    update_cgroup(process);
    if (sample.time - process.cgroup_asked >= kReadCgroupEvery) {
      process.cgroup_asked = sample.time;
      cgroups->read_soon(process.pid);
    }
  }
  Task task{sample.pid, sample.tid, process.has_name ? process.name : kUnknownName,
            thread.has_name ? thread.name : kUnknownName};
  // A process may have been moved since /proc was read, so that only stands in for a missing ID.
  task.cgroup = told ? path.value_or("") : process.cgroup;
  task.container = cgroups->container_of(task.cgroup);
  if (!thread.task || *thread.task != task) thread.task = std::make_shared<const Task>(std::move(task));
  thread.task_cgroup = sample.cgroup;
  thread.task_expires = whole && told ? process::kNever : sample.time + 10 * kMillisecond;
}

const std::shared_ptr<const Task>& Attribution::task_of(const Sample& sample) {
  if (sample.pid == 0 || sample.pid == kReleasedId) return parts_->task_without_process(sample);
  process::Process& process = parts_->processes.table().at(sample.pid);
  process::Thread& thread = process.threads[sample.tid];
  thread.sampled_at = sample.time;
  if (!thread.task || thread.task_cgroup != sample.cgroup || sample.time > thread.task_expires) {
    parts_->describe(sample, process, thread);
  }
  return thread.task;
}

CodeLocation Attribution::Parts::locate_in(process::Process& process, const Sample& sample,
                                           std::uint64_t address) {
  process::Range* range = process.space.find(address);
  if (range == nullptr) {
    processes.rescan(process, sample.time);
    return {};
  }
  // Ranges hold no other kind of image.
  auto* file = static_cast<FileImage*>(range->image.get());
  if (auto successor = file != nullptr ? file->successor() : nullptr) {
    file = successor.get();
    range->image = std::move(successor);
  }
  if (file == nullptr || file->is_jit_memory()) {
    auto image = jit.image_at(sample.pid, process.born, sample.time);
    return {image, image ? address : 0};
  }
  if (file->note_sample(sample.time)) {
    Mapping seen = file->mapping();
    seen.pid = sample.pid;
    seen.tid = sample.tid;
    seen.start = range->start;
    seen.length = range->end - range->start;
    files->want(file->shared_from_this(), std::move(seen), processes.ancestors_of(process));
  }
  return {range->image, address - range->start + range->offset};
}

CodeLocation Attribution::locate(const Sample& sample, std::uint64_t address, Mode mode) {
  if (mode == Mode::kernel) return parts_->kernel.locate(address, sample.time);
  if (mode == Mode::guest) return {parts_->guest, 0};
  process::Process* process = parts_->processes.trusted(sample.pid, sample.time);
  return process != nullptr ? parts_->locate_in(*process, sample, address) : CodeLocation{};
}

const process::Process* Attribution::process_of(const Sample& sample) {
  return parts_->processes.trusted(sample.pid, sample.time);
}

void Attribution::name(Tally& tally) {
  const std::vector<CodeLocation>& locations = tally.locations;
  const std::vector<std::uint32_t> order = in_naming_order(locations);
  std::vector<std::uint64_t> offsets;
  const auto each_image = [&](const auto& use) {
    for (auto first = order.begin(), last = first; first != order.end(); first = last) {
      const auto& image = locations[*first].image;
      last = std::find_if(first, order.end(), [&](std::uint32_t i) { return locations[i].image != image; });
      offsets.clear();
      for (const std::uint32_t i : std::span(first, last)) offsets.push_back(locations[i].offset);
      use(image ? *image : *parts_->unknown, std::span(first, last));
    }
  };
  each_image([&](Image& image, std::span<const std::uint32_t> /*indices*/) { image.prepare(offsets); });
  parts_->late_names.refresh();
  for (const Task& task : tally.window.tasks) parts_->cgroups->container_of(task.cgroup);
  parts_->files->wait();
  parts_->jit.wait();
  parts_->kernel.wait();
  parts_->cgroups->wait();

  for (Task& task : tally.window.tasks) task.container = parts_->cgroups->container_of(task.cgroup);
  FrameWriter writer(tally.window, parts_->late_names);
  parts_->late_names.collect(*parts_->symbolizer, writer, tally.window.late_names);
  tally.window.frames.resize(locations.size());
  each_image([&](Image& image, std::span<const std::uint32_t> indices) {
    const std::vector<Frame> frames = image.name(offsets, writer);
    for (std::size_t i = 0; i < frames.size(); ++i) tally.window.frames[indices[i]] = frames[i];
  });
  set_idle_apart(tally, parts_->options.knows_contexts);
}

}  // namespace pmc::collect
