// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/thread_reader.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/byte_cursor.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/text/fields.h"
#include "code/unwind/machine.h"
#include "collect/process/kernel_modules.h"

namespace pmc::waits {
namespace {

std::string describe_modules() {
  std::string all;
  for (const process::LoadedModule& module :
       process::parse_modules(os::read_file("/proc/modules").value_or("")))
    all += fmt::format("{} {:x} ", module.name, module.base);
  return all;
}

std::uint64_t inode_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

// A line is "[<0>] futex_wait+0x66/0x120 [module]", and wchan is a bare name.
KernelStack parse_kernel_stack(std::string_view text, const KernelIndex& kernel) {
  KernelStack stack;
  while (!text.empty()) {
    std::string_view line = text::take_until(text, '\n');
    if (line.starts_with('[')) text::take_until(line, ' ');
    const std::string_view name = text::take_until(line, '+');
    const std::uint64_t offset = text::number_in(text::take_until(line, '/'), 16);
    const std::uint64_t start = kernel.address_of(name, text::number_in(line, 16));
    stack.clues.push_back(clue_in(name));
    stack.is_whole = stack.is_whole && start != 0;
    if (stack.is_whole) stack.frames.push_back(start + offset - (offset > 0 ? 1 : 0));
    stack.is_whole = stack.is_whole && offset > 0;
  }
  stack.is_whole = stack.is_whole && !stack.frames.empty();
  return stack;
}

// It is the call's number, six arguments, the stack pointer and the pc. Outside a call it has no arguments.
std::optional<pmcs_registers> parse_system_call(std::string_view text) {
  constexpr auto kArguments =
      unwind::kThisMachine.is_arm64() ? std::array{0, 1, 2, 3, 4, 5} : std::array{5, 4, 1, 10, 8, 9};
  std::vector<std::uint64_t> words;
  for (text::take_until(text, ' '); !text.empty();)
    words.push_back(text::number_in(text::take_until(text, ' '), 16));
  if ((words.size() != 2 && words.size() != kArguments.size() + 2) || words.back() == 0) return std::nullopt;
  pmcs_registers registers{.pc = words.back()};
  const auto set = [&](int number, std::uint64_t value) {
    std::span(registers.value)[number] = value;
    registers.known |= PMCS_REGISTER_BIT(number);
  };
  set(unwind::kThisMachine.sp, words[words.size() - 2]);
  for (std::size_t index = 0; index + 2 < words.size(); ++index) set(kArguments.at(index), words[index]);
  return registers;
}

ThreadReader::ThreadReader(const source::Settings& settings, bool names_v1_cgroups)
    : keeps_stacks_(settings.stacks.mode != source::StackSettings::Mode::none),
      cgroup_v1_(names_v1_cgroups),
      cgroup_mount_(os::find_cgroup_mount(cgroup_v1_ ? os::kPerfController : os::kCgroupV2)),
      copier_(settings.stacks) {
  if (const std::string& name = settings.scope.cgroup; !name.empty()) {
    struct stat status {};
    fstat((cgroup_v1_ ? source::open_perf_cgroup(name) : source::open_cgroup(name)).get(), &status);
    scope_cgroup_ = status.st_ino;
  }
  refresh_kernel();
}

std::shared_ptr<const KernelIndex> ThreadReader::kernel() const {
  const std::lock_guard lock(mutex_);
  return kernel_;
}

void ThreadReader::refresh_kernel() {
  std::string modules = describe_modules();
  std::unique_lock lock(mutex_);
  if (kernel_ && modules == modules_) return;
  lock.unlock();
  auto index = std::make_shared<const KernelIndex>();
  lock.lock();
  kernel_ = std::move(index);
  modules_ = std::move(modules);
}

bool ThreadReader::could_tell_more(const ThreadReading& reading) const {
  return reading.start_stack != 0 && copier_.layout_of(reading.start_stack);
}

void ThreadReader::read_cgroup(std::uint32_t pid, ThreadReading& reading) const {
  std::string path = os::cgroup_in(os::read_file(os::proc_path(pid, "cgroup")).value_or(""),
                                   cgroup_v1_ ? os::kPerfController : os::kCgroupV2);
  reading.is_in_scope = scope_cgroup_ == 0;
  if (cgroup_mount_.folder.empty() || path.empty() || !path.starts_with(cgroup_mount_.root)) return;
  path.erase(0, cgroup_mount_.root.size());
  reading.cgroup = inode_of(cgroup_mount_.folder + path);
  if (reading.cgroup != 0 && cgroup_v1_) reading.cgroup |= kV1Cgroup;
  for (int depth = 0; !reading.is_in_scope && depth <= PMCS_MAX_CGROUP_DEPTH; ++depth) {
    // From the top, so that a user's deep nesting costs no more.
    std::size_t end = 0;
    for (int part = 0; part < depth && end < path.size(); ++part)
      end = std::min(path.find('/', end + 1), path.size());
    reading.is_in_scope = inode_of(cgroup_mount_.folder + path.substr(0, end)) == scope_cgroup_;
    if (end == path.size()) break;
  }
}

std::optional<pmcs_thread> ThreadReader::read_state(std::uint32_t pid, std::uint32_t tid,
                                                    const RegisterReader& registers,
                                                    ThreadReading& reading) const {
  const auto read = [&](const char* entry) {
    return os::read_file(os::proc_path(pid, fmt::format("task/{}/{}", tid, entry))).value_or("");
  };
  const std::optional<os::ProcessStat> status = os::parse_stat(read("stat"));
  if (!status || status->zombie) return std::nullopt;
  reading.is_blocked = !status->runnable;
  reading.cpu = status->cpu;
  reading.is_kernel_thread = status->kernel_thread;

  // All of the kernel's stack takes CAP_SYS_ADMIN.
  const std::string listed = read("stack");
  const std::shared_ptr<const KernelIndex> index = kernel();
  KernelStack in_kernel = parse_kernel_stack(listed.empty() ? read("wchan") : listed, *index);
  SampledStack stack{.kernel = std::move(in_kernel.frames)};
  stack.end = status->kernel_thread && in_kernel.is_whole ? SampledStack::End::whole : SampledStack::End::cut;
  std::optional<pmcs_thread> thread = registers && !status->kernel_thread ? registers(tid) : std::nullopt;
  if (!thread && !status->kernel_thread) {
    if (const std::optional<pmcs_registers> few = parse_system_call(read("syscall")))
      thread = pmcs_thread{.tid = tid, .start_stack = status->start_stack, .registers = *few};
  }
  if (thread) {
    const ByteSpan head = std::as_bytes(std::span(&thread->registers, 1));
    stack.slice.assign(head.begin(), head.end());
    stack.end = SampledStack::End::slice;
  }
  stack.kernel_gap = !in_kernel.is_whole;
  reading.clues = std::move(in_kernel.clues);
  reading.stack = std::make_shared<const SampledStack>(std::move(stack));
  return thread;
}

void ThreadReader::read(std::uint32_t pid, const std::vector<Wanted>& threads,
                        const RegisterReader& registers, const Receiver& receive) {
  ThreadReading common{os::monotonic_now()};
  read_cgroup(pid, common);
  std::vector<ThreadReading> readings(threads.size(), common);
  std::vector<std::pair<ThreadReading*, pmcs_thread>> uncopied;
  for (std::size_t index = 0; index < threads.size() && common.is_in_scope; ++index) {
    const auto& [tid, before] = threads[index];
    ThreadReading& reading = readings[index];
    reading.schedstat = read_schedstat(pid, tid);
    if (before && before->is_blocked && reading.schedstat && before->schedstat == reading.schedstat &&
        !before->lacks_copy && !could_tell_more(*before)) {
      reading = *before;
      reading.cgroup = common.cgroup;
    } else if (const auto thread = read_state(pid, tid, registers, reading); thread && keeps_stacks_) {
      reading.lacks_copy = true;
      uncopied.emplace_back(&reading, *thread);
    }
    reading.time = os::monotonic_now();
  }
  if (!uncopied.empty()) receive(readings, false);
  const std::uint32_t user = uncopied.empty() ? 0 : os::user_of(pid).value_or(0);
  for (const auto& [reading, thread] : uncopied) {
    const bool may_be_python = thread.thread_pointer != 0 && !copier_.layout_of(thread.start_stack);
    std::shared_ptr<const SampledStack> whole = copier_.complete(*reading->stack, thread, user);
    if (!whole) continue;
    reading->stack = std::move(whole);
    reading->lacks_copy = false;
    reading->start_stack = may_be_python ? thread.start_stack : 0;
    reading->time = os::monotonic_now();
  }
  receive(readings, true);
}

}  // namespace pmc::waits
