// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/subvolumes.h"

#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <sys/ioctl.h>

#include <optional>
#include <tuple>

#include "base/byte_cursor.h"

namespace pmc::process {
namespace {

/// The first item of a tree with a key in this range, which is ordered by object and then by type.
std::optional<btrfs_ioctl_search_args> first_item(const os::Fd& file, std::uint64_t tree, std::uint64_t least,
                                                  std::uint64_t most, std::uint32_t type) {
  btrfs_ioctl_search_args search{.key = {.tree_id = tree,
                                         .min_objectid = least,
                                         .max_objectid = most,
                                         .max_offset = UINT64_MAX,
                                         .max_transid = UINT64_MAX,
                                         .min_type = type,
                                         .max_type = type,
                                         .nr_items = 1}};
  if (ioctl(file.get(), BTRFS_IOC_TREE_SEARCH, &search) != 0 || search.key.nr_items == 0) return std::nullopt;
  return search;
}

}  // namespace

std::optional<bool> differs_between_subvolumes(const os::Fd& file, std::uint64_t inode,
                                               std::uint64_t generation,
                                               const std::function<bool()>& may_ask) {
  std::optional<std::tuple<std::uint64_t, std::uint64_t, std::uint32_t>> written;
  std::uint64_t next = BTRFS_FS_TREE_OBJECTID;
  while (may_ask()) {
    const auto root =
        first_item(file, BTRFS_ROOT_TREE_OBJECTID, next, BTRFS_LAST_FREE_OBJECTID, BTRFS_ROOT_ITEM_KEY);
    if (!root) return next != BTRFS_FS_TREE_OBJECTID ? std::optional(false) : std::nullopt;
    const std::uint64_t tree =
        ByteCursor(std::as_bytes(std::span(root->buf))).take<btrfs_ioctl_search_header>().objectid;
    next = std::max<std::uint64_t>(tree + 1, BTRFS_FIRST_FREE_OBJECTID);
    const auto found = first_item(file, tree, inode, inode, BTRFS_INODE_ITEM_KEY);
    if (!found) continue;
    ByteCursor fields(std::as_bytes(std::span(found->buf)));
    fields.take<btrfs_ioctl_search_header>();
    const auto item = fields.take<btrfs_inode_item>();
    // The kernel keeps 32 bits of the generation in memory.
    if (generation != 0 && static_cast<std::uint32_t>(item.generation) != generation) continue;
    // A snapshot's copy has the very times of its original.
    const std::tuple ours(std::uint64_t{item.size}, std::uint64_t{item.ctime.sec},
                          std::uint32_t{item.ctime.nsec});
    if (written.value_or(ours) != ours) return true;
    written = ours;
  }
  return std::nullopt;
}

}  // namespace pmc::process
