// SPDX-License-Identifier: GPL-2.0-or-later
// What the kernel's stack and /proc tell of a wait.
#include <fstream>

#include "code/unwind/machine.h"
#include "collect/waits/thread_reader.h"
#include "collect/waits/wait_sample.h"
#include "unit/catch.h"
#include "unit/temp_dir.h"

namespace pmc::waits {
namespace {

using Frames = std::vector<std::uint64_t>;

KernelIndex small_kernel() {
  const TempDir folder;
  const std::string path = folder.path() + "/kallsyms";
  std::ofstream(path)
      << "1000 t bpf_prog_run\n1100 t finish_task_switch.isra.0\n1200 t futex_wait\n"
         "1300 t twin\n1340 t twin\n1400 T asm_sysvec_apic_timer_interrupt\n1500 T do_syscall_64\n"
         "2000 T __sched_text_start\n2000 t __schedule\n2100 T schedule\n2200 T mutex_lock\n"
         "2300 T __sched_text_end\n2400 D jiffies\n9000 t nfs_wait\t[nfs]\n";
  return KernelIndex(path);
}

Wait reason_for(const std::vector<std::string_view>& names, std::array<std::uint64_t, 2> arguments = {3, 3}) {
  std::vector<Clue> clues;
  for (const std::string_view name : names) clues.push_back(clue_in(name));
  return reason_by(clues, false, arguments);
}

TEST_CASE("the innermost function that tells a reason gives it", "[waits]") {
  CHECK(reason_for({"__schedule", "futex_wait_queue", "do_futex"}) == Wait::lock);
  CHECK(reason_for({"__mutex_lock.constprop.0", "ext4_sync_file"}) == Wait::lock);
  CHECK(reason_for({"down_read_killable"}) == Wait::lock);
  CHECK(reason_for({"wait_for_completion", "ext4_sync_file"}) == Wait::disk);
  CHECK(reason_for({"wait_woken", "sk_wait_data"}) == Wait::network);
  CHECK(reason_for({"do_nanosleep"}) == Wait::sleep);
  CHECK(reason_for({"downgrade_write", "futex", "ep_poll", "pipe_read"}) == Wait::other);
  CHECK(reason_for({"io_schedule", "io_cqring_wait"}) == Wait::other);
  CHECK(reason_by({}, true, std::nullopt) == Wait::disk);
}

TEST_CASE("select and poll sleep only if they watch nothing", "[waits]") {
  CHECK(reason_for({"do_select"}, {0, 1}) == Wait::sleep);
  CHECK(reason_for({"do_select"}, {1, 0}) == Wait::other);
  CHECK(reason_for({"do_sys_poll"}, {1, 0}) == Wait::sleep);
  CHECK(reason_by(std::array{Clue::poll}, false, std::nullopt) == Wait::other);
}

TEST_CASE("a stack from the hook and one from /proc come to the same frames", "[waits]") {
  const KernelIndex kernel = small_kernel();
  Frames hooked{0x1010, 0x1110, 0x2010, 0x2110, 0x2210, 0x120f, 0x1343, 0x9004, 0x151f};
  kernel.trim(hooked);
  const KernelStack listed = parse_kernel_stack(
      "[<0>] futex_wait+0x10/0x100\n[<0>] twin+0x4/0xc0\n[<0>] nfs_wait+0x5/0x80 [nfs]\n"
      "[<0>] do_syscall_64+0x20/0xb00\n",
      kernel);
  CHECK(listed.frames == Frames{0x120f, 0x1343, 0x9004, 0x151f});
  CHECK(hooked == listed.frames);
  CHECK(listed.is_whole);
}

TEST_CASE("a stack that /proc tells only in part is not whole, and still has its reason", "[waits]") {
  const KernelIndex kernel = small_kernel();
  const KernelStack unknown =
      parse_kernel_stack("[<0>] sk_wait_data+0x1/0x2\n[<0>] futex_wait+0x10/0x100\n", kernel);
  CHECK((unknown.frames.empty() && !unknown.is_whole));
  CHECK(reason_by(unknown.clues, false, std::nullopt) == Wait::network);
  const KernelStack wchan = parse_kernel_stack("futex_wait", kernel);
  CHECK((wchan.frames == Frames{0x1200} && !wchan.is_whole));
}

TEST_CASE("a system call's line gives the stack pointer and the pc", "[waits]") {
  const auto blocked = parse_system_call("7 0x11 0x0 0x3 0x4 0x5 0x6 0x7ffd1000 0x401020\n");
  REQUIRE(blocked);
  CHECK((blocked->pc == 0x401020 && blocked->value[unwind::kThisMachine.sp] == 0x7ffd1000));
  SampledStack stack;
  std::ranges::copy(std::as_bytes(std::span(&*blocked, 1)), std::back_inserter(stack.slice));
  CHECK(arguments_in(stack) == std::array<std::uint64_t, 2>{0x11, 0});
  CHECK(parse_system_call("-1 0x7ffd1000 0x401020\n").value_or(pmcs_registers{}).pc == 0x401020);
  CHECK_FALSE(parse_system_call("running\n"));
  CHECK_FALSE(parse_system_call("0 0x0 0x0 0x0 0x0 0x0 0x0 0x0 0x0\n"));
}

TEST_CASE("a thread that an interrupt preempted is charged to its own code", "[waits]") {
  const KernelIndex kernel = small_kernel();
  const SampledStack stack{.kernel = {0x2010, 0x1310, 0x1410}, .user = {0x401000, 0x402000}};
  EndedWait preempted{.wait = {.since = 5, .ready = 5, .until = 9}};
  place_sample(preempted, &stack, kernel, true);
  CHECK((preempted.sample.mode == Mode::user && preempted.sample.pc == 0x401000));
  EndedWait blocked{.wait = {.since = 5, .ready = 8, .until = 9}};
  place_sample(blocked, &stack, kernel, false);
  CHECK((blocked.sample.mode == Mode::kernel && blocked.sample.pc == 0x1310 && !blocked.sample.stack));
}

}  // namespace
}  // namespace pmc::waits
