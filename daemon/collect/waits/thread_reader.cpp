// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/thread_reader.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/text/fields.h"
#include "code/runtimes/memory.h"
#include "code/unwind/machine.h"
#include "collect/process/kernel_modules.h"

// It needs the reader above.
#include <pmcsample/cpython_step.h>

namespace pmc::waits {
namespace {

/// Beyond this in all, only the tops of stacks are copied.
constexpr std::size_t kMostHeldBytes = 24U << 20U;
constexpr std::size_t kStackTopBytes = 256;
constexpr std::size_t kBlindCopyBytes = 32U << 10U;
constexpr std::uint64_t kLargestLikelyStack = 8U << 20U;

/// Returns how many bytes there were before the first page that cannot be read.
std::size_t read_memory(std::uint32_t tid, std::uint64_t address, void* to, std::size_t bytes) {
  const iovec ours{to, bytes};
  const iovec theirs{std::bit_cast<void*>(address), bytes};
  return std::max<ssize_t>(process_vm_readv(static_cast<pid_t>(tid), &ours, 1, &theirs, 1, 0), 0);
}

class ThreadMemory final : public runtimes::Memory {
 public:
  explicit ThreadMemory(std::uint32_t tid) : tid_(tid) {}
  bool read(std::uint64_t address, void* to, std::size_t bytes) override {
    return read_memory(tid_, address, to, bytes) == bytes;
  }

 private:
  std::uint32_t tid_;
};

RuntimeStack walk_python(const pmcs_thread& thread, const pmcs_cpython_layout& layout) {
  ThreadMemory memory(thread.tid);
  pmcs_cpython_walk walk{};
  std::vector<pmcs_runtime_frame> frames;
  bool is_broken = !pmcs_cpython_begin(&memory, &layout, thread.thread_pointer, &walk);
  for (unsigned steps = 0; !is_broken && walk.frame != 0 && steps < PMCS_CPYTHON_MOST_STEPS &&
                           frames.size() < PMCS_MAX_RUNTIME_FRAMES;
       ++steps) {
    pmcs_runtime_frame frame{};
    const pmcs_cpython_result result = pmcs_cpython_step(&memory, &layout, &walk, &frame);
    if (result == PMCS_CPYTHON_FOUND) frames.push_back(frame);
    is_broken = result == PMCS_CPYTHON_BROKEN;
  }
  const ByteSpan bytes = std::as_bytes(std::span(frames));
  return {PMCS_RUNTIME_CPYTHON,
          !is_broken && pmcs_cpython_end(&walk) == PMCS_END_WHOLE,
          static_cast<std::uint16_t>(walk.calls),
          {bytes.begin(), bytes.end()}};
}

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
    : stacks_(settings.stacks),
      cgroup_v1_(names_v1_cgroups),
      cgroup_mount_(os::find_cgroup_mount(cgroup_v1_ ? os::kPerfController : os::kCgroupV2)) {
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

void ThreadReader::set_runtime(std::uint64_t start_stack, const pmcs_runtime& runtime) {
  const std::lock_guard lock(mutex_);
  if (runtime.kind == PMCS_RUNTIME_CPYTHON) {
    layouts_[start_stack] = runtime.cpython;
  } else {
    layouts_.erase(start_stack);
  }
}

std::optional<pmcs_cpython_layout> ThreadReader::layout_of(std::uint64_t start_stack) const {
  const std::lock_guard lock(mutex_);
  const auto found = layouts_.find(start_stack);
  return found != layouts_.end() ? std::optional(found->second) : std::nullopt;
}

bool ThreadReader::could_tell_more(const ThreadReading& reading) const {
  return reading.start_stack != 0 && layout_of(reading.start_stack);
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

// The first thread's frames end below its arguments, and another's below its thread pointer.
void ThreadReader::read_user_stack(const pmcs_thread& thread, SampledStack& stack, ThreadReading& reading) {
  const std::uint64_t sp = thread.registers.value[PMCS_REGISTER_SP];
  const std::uint64_t distance = std::min(thread.start_stack - sp, thread.thread_pointer - sp);
  std::size_t bytes =
      std::min<std::uint64_t>(distance <= kLargestLikelyStack ? distance + sizeof sp : kBlindCopyBytes,
                              stacks_.bytes.value_or(PMCS_MAX_SLICE_BYTES));
  if (*held_bytes_ > kMostHeldBytes) bytes = std::min(bytes, kStackTopBytes);
  if (stacks_.mode == source::StackSettings::Mode::none) bytes = 0;
  const ByteSpan head = std::as_bytes(std::span(&thread.registers, 1));
  stack.slice.resize(head.size() + bytes);
  std::ranges::copy(head, stack.slice.begin());
  if (bytes > 0)
    stack.slice.resize(head.size() + read_memory(thread.tid, sp, &stack.slice[head.size()], bytes));
  stack.slice.shrink_to_fit();
  stack.end = SampledStack::End::slice;
  if (stacks_.mode != source::StackSettings::Mode::unwind || thread.thread_pointer == 0) return;
  if (const std::optional<pmcs_cpython_layout> layout = layout_of(thread.start_stack)) {
    if (*held_bytes_ <= kMostHeldBytes) stack.runtime = walk_python(thread, *layout);
  } else {
    reading.start_stack = thread.start_stack;
  }
}

void ThreadReader::read_thread(std::uint32_t pid, std::uint32_t tid, const RegisterReader& registers,
                               ThreadReading& reading) {
  const auto read = [&](const char* entry) {
    return os::read_file(os::proc_path(pid, fmt::format("task/{}/{}", tid, entry))).value_or("");
  };
  const std::optional<os::ProcessStat> status = os::parse_stat(read("stat"));
  if (!status || status->zombie) return;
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
  if (thread) read_user_stack(*thread, stack, reading);
  stack.kernel_gap = !in_kernel.is_whole;
  reading.clues = std::move(in_kernel.clues);

  const std::size_t bytes = sizeof stack + stack.slice.size() + stack.runtime.frames.size();
  *held_bytes_ += bytes;
  reading.stack = {std::make_unique<SampledStack>(std::move(stack)).release(),
                   [held = held_bytes_, bytes](const SampledStack* old) {
                     *held -= bytes;
                     std::default_delete<const SampledStack>()(old);
                   }};
}

std::vector<ThreadReading> ThreadReader::read(std::uint32_t pid, const std::vector<Wanted>& threads,
                                              const RegisterReader& registers) {
  ThreadReading common;
  read_cgroup(pid, common);
  std::vector<ThreadReading> readings(threads.size(), common);
  for (std::size_t index = 0; index < threads.size() && common.is_in_scope; ++index) {
    const auto& [tid, before] = threads[index];
    ThreadReading& reading = readings[index];
    reading.turns = os::read_line(os::proc_path(pid, fmt::format("task/{}/schedstat", tid)));
    // A kernel that keeps no such figures gives zeros.
    if (reading.turns.ends_with(" 0")) reading.turns.clear();
    if (before && before->is_blocked && !reading.turns.empty() && before->turns == reading.turns &&
        !could_tell_more(*before)) {
      reading = *before;
      reading.cgroup = common.cgroup;
    } else {
      read_thread(pid, tid, registers, reading);
    }
    reading.time = os::monotonic_now();
  }
  return readings;
}

}  // namespace pmc::waits
