// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/runtimes/jobs.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/os/untrusted_file.h"
#include "code/worker/worker_error.h"
#include "collect/process/mapped_file.h"

namespace pmc::collect {
namespace {

/// Marks a job as done however it ends.
class Running : NonCopyable {
 public:
  explicit Running(RuntimeJob& job) : job_(job) { job_.began = os::monotonic_now(); }
  ~Running() {
    job_.ended = os::monotonic_now();
    job_.done = true;
  }

 private:
  RuntimeJob& job_;
};

std::string missing_frames(const runtimes::Runtime& runtime, std::string_view why) {
  return fmt::format("{} frames are missing, {}", runtime.traits().language, why);
}

}  // namespace

class RuntimeUpload : NonCopyable {
 public:
  RuntimeUpload(std::shared_ptr<RuntimeJobs> jobs, std::uint64_t start_stack)
      : jobs_(std::move(jobs)), start_stack_(start_stack) {}
  ~RuntimeUpload() { jobs_->release(start_stack_); }

 private:
  std::shared_ptr<RuntimeJobs> jobs_;
  std::uint64_t start_stack_;
};

std::shared_ptr<RuntimeUpload> RuntimeJobs::upload(std::uint64_t start_stack, const std::string& layout) {
  const std::lock_guard lock(mutex_);
  auto found = uploads_.find(start_stack);
  if (found == uploads_.end()) {
    if (!walker_->set(start_stack, runtimes::unpack<pmcs_runtime>(layout))) return nullptr;
    found = uploads_.emplace(start_stack, Uploaded{layout}).first;
  }
  if (found->second.layout != layout) return nullptr;
  found->second.users += 1;
  return std::make_shared<RuntimeUpload>(shared_from_this(), start_stack);
}

void RuntimeJobs::release(std::uint64_t start_stack) {
  const std::lock_guard lock(mutex_);
  if (--uploads_.at(start_stack).users > 0) return;
  uploads_.erase(start_stack);
  walker_->set(start_stack, {.kind = PMCS_RUNTIME_NONE});
}

runtimes::Recognition RuntimeJobs::recognise(const Mapping& mapping) {
  constexpr std::size_t kMostFiles = 256;
  const process::LocatedFile located = process::locate_mapped_file(mapping, {});
  if (!located.path_fd) return {};
  const struct stat& status = located.status;
  const FileKey key{status.st_dev,         status.st_ino,          status.st_size,
                    status.st_mtim.tv_sec, status.st_mtim.tv_nsec, mapping.offset};
  std::unique_lock lock(mutex_);
  if (const auto known = files_.find(key); known != files_.end()) return known->second;
  lock.unlock();
  const os::Fd file = os::open_located(located.path_fd);
  if (!file) return {};
  runtimes::Recognition found = symbolizer_->recognise_runtime(
      {file.get(), static_cast<std::uint64_t>(status.st_size), process::plain_path(mapping)}, mapping.offset);
  lock.lock();
  if (files_.size() >= kMostFiles) files_.clear();
  return files_[key] = std::move(found);
}

void RuntimeJobs::attach(Attempt& attempt, const Mapping& mapping, const runtimes::Runtime& runtime) {
  runtimes::Attachment& attachment = attempt.attachment;
  if (const std::string obstacle = walker_->prepare(runtime.traits().kind); !obstacle.empty()) {
    attachment.problem = missing_frames(runtime, obstacle);
    return;
  }
  const std::uint64_t bias = mapping.start - attempt.file.mapped_address;
  for (const auto& [start, end] : attempt.file.evaluator)
    attempt.evaluator.push_back({start + bias, end + bias});
  attempt.began = os::monotonic_now();
  attempt.serial = ++attempts_;
  const OpenedProcess process = opener_.open(mapping.pid, attempt.serial);
  if (process.forbidden)
    attachment.problem = missing_frames(
        runtime, "since this user may not read the process's memory; run as root, or with CAP_SYS_PTRACE");
  if (!process.memory) return;
  attempt.start_stack = process.start_stack;
  attempt.standing = {process.user, process.mounts};
  attachment = symbolizer_->attach_runtime(process.for_worker(mapping.pid), attempt.file, bias);
  if (attachment.layout.empty()) return;
  attempt.upload = upload(process.start_stack, attachment.layout);
  if (!attempt.upload)
    attachment = {.problem = missing_frames(
                      runtime, "since the process has another runtime too, or too many have one")};
}

void RuntimeJobs::run(Attempt& attempt, const Mapping& mapping) {
  const Running running(attempt);
  const runtimes::Runtime* runtime = nullptr;
  try {
    attempt.file = recognise(mapping);
    runtime = runtimes::runtime_of_kind(attempt.file.kind);
    attempt.is_hopeless = runtime == nullptr;
    attempt.attachment.problem = attempt.file.problem;
    if (runtime != nullptr && attempt.file.problem.empty()) attach(attempt, mapping, *runtime);
  } catch (const code::WorkerError& error) {
    attempt.is_hopeless = runtime == nullptr && !error.temporary();
    if (runtime != nullptr && !error.temporary())
      attempt.attachment = {
          .problem = missing_frames(*runtime, "since the symbolizer failed on the process's memory")};
  }
}

void RuntimeJobs::run(Inquiry& inquiry, std::uint32_t pid, const Attempt& attached) {
  const Running running(inquiry);
  const OpenedProcess process = opener_.open(pid, attached.serial);
  try {
    if (process.memory && process.start_stack == attached.start_stack) {
      inquiry.answers =
          symbolizer_->name_runtime_code(process.for_worker(pid), attached.attachment, inquiry.questions);
    } else {
      inquiry.answers.ended = true;
    }
  } catch (const code::WorkerError& error) {
    // Memory that has held up or killed one worker is not read again.
    inquiry.answers.ended = error.cause != code::WorkerError::Cause::unavailable;
  }
}

}  // namespace pmc::collect
