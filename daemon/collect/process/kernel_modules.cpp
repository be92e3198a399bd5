// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/kernel_modules.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>

#include "base/os/fd.h"
#include "base/os/file.h"
#include "base/text/fields.h"

namespace pmc::process {
namespace {

/// The kernel refuses attributes whose unused bytes are not zero.
bpf_attr blank_bpf_attributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  return attributes;
}

int call_bpf(bpf_cmd command, bpf_attr& attributes) {
  return static_cast<int>(syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

void add_bpf_lengths(std::uint32_t id, std::unordered_map<std::uint64_t, std::uint32_t>& lengths) {
  bpf_attr opening = blank_bpf_attributes();
  opening.prog_id = id;
  const os::Fd program(call_bpf(BPF_PROG_GET_FD_BY_ID, opening));

  constexpr std::uint32_t kMostFunctions = 256;
  std::array<std::uint64_t, kMostFunctions> starts{};
  std::array<std::uint32_t, kMostFunctions> sizes{};
  bpf_prog_info info{};
  info.nr_jited_ksyms = info.nr_jited_func_lens = kMostFunctions;
  info.jited_ksyms = reinterpret_cast<std::uintptr_t>(starts.data());
  info.jited_func_lens = reinterpret_cast<std::uintptr_t>(sizes.data());
  bpf_attr asking = blank_bpf_attributes();
  asking.info.bpf_fd = program.get();
  asking.info.info_len = sizeof info;
  asking.info.info = reinterpret_cast<std::uintptr_t>(&info);
  if (!program || call_bpf(BPF_OBJ_GET_INFO_BY_FD, asking) != 0) return;
  for (std::size_t i = 0; i < kMostFunctions && starts[i] != 0; ++i) lengths[starts[i]] = sizes[i];
}

}  // namespace

std::vector<LoadedModule> parse_modules(std::string_view text) {
  std::vector<LoadedModule> modules;
  while (!text.empty()) {
    std::string_view line = text::take_until(text, '\n');
    LoadedModule& module = modules.emplace_back();
    module.name = text::take_until(line, ' ');
    module.size = text::number_in(text::take_until(line, ' '));
    text::take_until(line, ' ');  // How many users it has,
    text::take_until(line, ' ');  // and which.
    module.starting = text::take_until(line, ' ') == "Loading";
    module.base = text::number_in(text::take_until(line, ' '), 16);
  }
  return modules;
}

std::vector<LoadedModule> loaded_modules() {
  std::vector<LoadedModule> modules = parse_modules(os::read_file("/proc/modules").value_or(""));
  for (LoadedModule& module : modules) {
    // sysfs never uses an inode number twice.
    struct stat status {};
    if (stat(("/sys/module/" + module.name).c_str(), &status) == 0) module.load = status.st_ino;
  }
  return modules;
}

std::uint64_t uevent_count() {
  // It is asked many times a second, and opening takes longer than reading.
  thread_local os::Fd file;
  if (!file) file.reset(open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC));
  std::array<char, 32> number{};
  return pread(file.get(), number.data(), number.size() - 1, 0) > 0 ? text::number_in(number.data()) : 0;
}

std::unordered_map<std::uint64_t, std::uint32_t> bpf_function_lengths() {
  std::unordered_map<std::uint64_t, std::uint32_t> lengths;
  for (std::uint32_t id = 0;;) {
    bpf_attr listing = blank_bpf_attributes();
    listing.start_id = id;
    if (call_bpf(BPF_PROG_GET_NEXT_ID, listing) != 0) return lengths;
    id = listing.next_id;
    add_bpf_lengths(id, lengths);
  }
}

}  // namespace pmc::process
