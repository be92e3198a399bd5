// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/reasons.h"

#include <algorithm>
#include <vector>

#include "base/text/fields.h"

namespace pmc::waits {
namespace {

/// The names are those of Linux 4.19 and later, on x86 and arm64. A `*` ends a prefix.
constexpr auto kClueNames = std::to_array<std::pair<Clue, std::string_view>>({
    {Clue::scheduler, "finish_task_switch schedule_tail __switch_to"},
    {Clue::interrupt,
     "asm_sysvec_* asm_common_interrupt ret_from_intr retint_user el0t_64_irq el0t_32_irq el0_irq_naked"},
    {Clue::lock,
     "futex_* __futex_wait do_futex __mutex_lock* mutex_lock* rt_mutex_* __rt_mutex_* rwsem_down_* down "
     "down_read* down_write* down_interruptible down_killable down_timeout __down_common percpu_rwsem_wait "
     "__lock_sock do_semtimedop __do_semtimedop locks_lock_inode_wait flock_lock_inode_wait fcntl_setlk "
     "do_lock_file_wait __do_sys_flock __x64_sys_flock __arm64_sys_flock"},
    {Clue::sleep,
     "do_nanosleep hrtimer_nanosleep* common_nsleep* do_cpu_nanosleep alarmtimer_do_nsleep msleep* "
     "usleep_range* __do_sys_pause __x64_sys_pause __ia32_sys_pause"},
    {Clue::disk,
     "io_schedule* blk_io_schedule folio_wait_* __folio_lock* wait_on_page_* __lock_page* __wait_on_buffer "
     "__lock_buffer submit_bio_wait blk_mq_get_tag blk_execute_rq rq_qos_wait balance_dirty_pages* "
     "wb_wait_for_completion jbd2_log_wait_commit wait_transaction_locked xlog_wait* xlog_cil_force_* "
     "xfs_buf_iowait vfs_fsync* do_fsync ext4_sync_file xfs_file_fsync btrfs_sync_file ksys_sync "
     "sync_filesystem __iomap_dio_rw __blockdev_direct_IO"},
    {Clue::network,
     "sk_wait_data sk_stream_wait_* inet_csk_accept __inet_stream_connect __skb_wait_for_more_packets "
     "unix_stream_* unix_dgram_* __unix_dgram_* unix_wait_for_peer unix_accept sock_alloc_send_* "
     "sock_recvmsg "
     "sock_read_iter sock_write_iter __sys_recvfrom __sys_sendto ____sys_recvmsg ____sys_sendmsg "
     "__sys_connect* __sys_accept4* rpc_wait_bit_killable"},
    {Clue::select, "do_select core_sys_select"},
    {Clue::poll, "do_sys_poll do_poll"},
    {Clue::unknown_work, "io_cqring_wait* __do_sys_io_uring_enter"},
});

struct ClueName {
  std::string_view name;
  Clue clue;
};

/// Sorted. No prefix in it begins another of its names, so a match is the last that is not greater.
std::vector<ClueName> sorted_clue_names() {
  std::vector<ClueName> all;
  for (auto [clue, names] : kClueNames) {
    while (!names.empty()) all.push_back({text::take_until(names, ' '), clue});
  }
  std::ranges::sort(all, {}, &ClueName::name);
  return all;
}

bool matches_clue(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

}  // namespace

Clue clue_in(std::string_view function) {
  static const std::vector<ClueName> kSorted = sorted_clue_names();
  const std::string_view name = function.substr(0, function.find('.'));  // Without ".isra.0" and the like.
  const auto stem = [](const ClueName& entry) { return entry.name.substr(0, entry.name.find('*')); };
  const auto after = std::ranges::upper_bound(kSorted, name, {}, stem);
  return after != kSorted.begin() && matches_clue(after[-1].name, name) ? after[-1].clue : Clue::none;
}

Wait reason_by(std::span<const Clue> clues, bool in_io,
               const std::optional<std::array<std::uint64_t, 2>>& arguments) {
  if (std::ranges::count(clues, Clue::unknown_work) > 0) return Wait::other;
  const auto sleep_if_none = [&](std::size_t count) {
    return arguments && static_cast<std::uint32_t>(arguments->at(count)) == 0 ? Wait::sleep : Wait::other;
  };
  if (in_io) return Wait::disk;
  for (const Clue clue : clues) {
    if (clue == Clue::lock) return Wait::lock;
    if (clue == Clue::sleep) return Wait::sleep;
    if (clue == Clue::disk) return Wait::disk;
    if (clue == Clue::network) return Wait::network;
    if (clue == Clue::select) return sleep_if_none(0);
    if (clue == Clue::poll) return sleep_if_none(1);
  }
  return Wait::other;
}

}  // namespace pmc::waits
