// SPDX-License-Identifier: GPL-2.0-or-later
// Joins the process and symbol stages: says who ran a sample and which code it was.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/model/idle.h"
#include "collect/naming/cgroup_names.h"
#include "collect/naming/code_keeper.h"
#include "collect/naming/kernel_images.h"
#include "collect/naming/process_watch.h"

namespace pmc::collect {

/// For samples that belong to no process.
inline std::shared_ptr<const Task> task_called(const char* name) {
  return std::make_shared<const Task>(Task{0, 0, name, name});
}

/// Two threads use it. The writing thread calls name() and wait_for_late_names(), which wait as long as
/// they are told to. The counting thread calls the rest, and is never made to wait for a file.
class Attribution : NonCopyable {
 public:
  struct Options {
    bool whole_machine = true;
    std::vector<std::uint32_t> pids;      ///< Otherwise, these processes and those that they start.
    std::vector<std::string> debug_dirs;  ///< Searched before /usr/lib/debug.
    bool unwind_tables = false;           ///< Images of files will be asked for their unwinding.
    bool knows_contexts = false;  ///< The source tells the idle task from the interrupts that land on it.
    std::shared_ptr<store::Builds> builds;  ///< If it is given, it gets the files that are sampled.
    FairQueue::Pace pace;                   ///< Of reading and copying files.
    ProcessWatch::Thrift thrift;
    std::shared_ptr<source::RuntimeWalker> runtime_walker;  ///< Without it, all frames are native.
  };

  explicit Attribution(const Options& options);
  ~Attribution();

  /// Learns of the processes that already run. Call it once side-band records are being collected.
  void scan();
  /// Sees each record that is no sample as soon as it is drained, to open new files while they last.
  void notice(const Record& record);
  /// Sees each batch after notice(). Returns the time up to which records may be applied: `complete`, or up
  /// to half a second less while /proc is read for what records do not tell.
  Nanos look_ahead(const std::vector<Record>& records, Nanos complete);
  /// Sees the same records again, in time order with the samples.
  void apply(const Record& record);
  /// All records up to `released` have been applied. Call it a few times a second.
  void advance(Nanos released);
  /// Whether a process's cgroup must be read from /proc while it lives, since samples do not tell it.
  [[nodiscard]] bool reads_cgroups() const { return reads_cgroups_; }
  /// Stands in for that after the last record.
  void supervise_files() {
    files_->supervise();
    runtimes_.flush();
  }
  RuntimeProcesses& runtimes() { return runtimes_; }

  /// Never null, and the same pointer until one of its names changes. Valid until the next call.
  const std::shared_ptr<const Task>& task_of(const Sample& sample);
  /// Where `address` lay, in the sample's process or in the kernel, at the sample's time.
  CodeLocation locate(const Sample& sample, std::uint64_t address, Mode mode);

  /// Likewise for a user address, in a process that may be a copy of the sample's.
  CodeLocation locate_in(process::Process& process, const Sample& sample, std::uint64_t address);
  /// The sample's process; null unless its mappings at that time are known. Valid until the next record.
  const process::Process* process_of(const Sample& sample);
  /// Whether frame pointers are known to lead through all the code that the process has generated.
  [[nodiscard]] bool follows_frame_pointers(const process::Process& process, Nanos time) const {
    return jit_.follows_frame_pointers(process.pid, process.born, time);
  }

  /// Fills in the window's modules, functions and frames, and sets idle CPUs' samples apart.
  /// Code whose file has not been read when the wait is over goes into pending modules.
  void name(Tally& tally, const NameWait& limit = {});
  /// After the last window. Waits for late names, and returns whether the next name() leaves none to come.
  bool wait_for_late_names(const NameWait& limit);
  /// After that. Waits a few seconds at most for the store to have the files that were sampled.
  void wait_for_copies(const NameWait& limit);

  // These two are for any thread.

  /// Starts to look for the names of code that an earlier sampler stored without them.
  void resume(const std::vector<PendingModule>& modules);
  [[nodiscard]] NamingBacklog backlog() const;

 private:
  const std::shared_ptr<const Task>& task_without_process(const Sample& sample);
  [[nodiscard]] bool tells_cgroup(const Sample& sample) const;
  void update_cgroup(process::Process& process);
  void describe(const Sample& sample, process::Process& process, process::Thread& thread);

  const Options options_;
  const std::shared_ptr<code::Symbolizer> symbolizer_;
  const std::shared_ptr<FileImages> files_ =
      std::make_shared<FileImages>(symbolizer_, options_.pace, options_.builds);
  const std::shared_ptr<CodeKeeper> keeper_ =
      options_.builds ? std::make_shared<CodeKeeper>(options_.builds, symbolizer_, files_, options_.pace)
                      : nullptr;
  JitImages jit_{symbolizer_, JitLimits::for_sampling(options_.unwind_tables)};
  LateNames late_names_;
  KernelImages kernel_;
  const code::TableId kernel_names_id_ = symbolizer_->new_id();
  const std::shared_ptr<CgroupNames> cgroups_ = std::make_shared<CgroupNames>();
  RuntimeProcesses runtimes_{symbolizer_, options_.runtime_walker};
  ProcessWatch processes_{*files_, jit_, runtimes_, options_.thrift};
  const bool reads_cgroups_;  ///< From /proc, since samples may not tell them.
  const bool all_pids_;       ///< In a nested PID namespace, pid 0 stands for every process outside it too.
  const std::shared_ptr<const Task> idle_ = task_called(kIdleName);
  const std::shared_ptr<const Task> nobody_ = task_called(kUnknownName);
  const std::shared_ptr<Image> unknown_;
  const std::shared_ptr<Image> guest_;
};

}  // namespace pmc::collect
