// SPDX-License-Identifier: GPL-2.0-or-later
#include "unit/unwind/tracee.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <sstream>

#include "base/os/fd.h"
#include "base/os/file.h"
#include "symbolizer/cfi/compile.h"
#include "unit/catch.h"
#include "unit/unwind/both_walks.h"

namespace {

constexpr size_t kTracedDepth = 4096;

/// The default would search the network.
int find_no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word,
                       char**) {
  return -1;
}

const Dwfl_Callbacks kDwflCallbacks{.find_elf = dwfl_linux_proc_find_elf,
                                    .find_debuginfo = find_no_debug_file};

std::optional<pmc::unwind::Table> compile_mapped(const std::string& path) {
  if (path == "[vdso]") return pmc::unwind::compile(pmc::symbols::own_vdso());
  pmc::os::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? pmc::unwind::compile(pmc::symbols::ElfFile(pmc::symbols::Bytes(std::move(file))))
              : std::nullopt;
}

}  // namespace

Tracee::Tracee(const std::vector<std::string>& command) : dwfl_(dwfl_begin(&kDwflCallbacks), dwfl_end) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  pid_ = fork();
  if (pid_ == 0) {
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) execv(words[0], words.data());
    _exit(1);
  }
  REQUIRE(wait() == SIGTRAP);
  ptrace(PTRACE_SETOPTIONS, pid_, 0, PTRACE_O_EXITKILL);
  read_mappings();
}

Tracee::~Tracee() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

int Tracee::wait() {
  int status = 0;
  if (waitpid(pid_, &status, 0) != pid_ || !WIFSTOPPED(status)) return pid_ = 0;
  const int signal = WSTOPSIG(status);
  pending_signal_ = signal == SIGTRAP || signal == SIGSTOP ? 0 : signal;
  return signal;
}

int Tracee::step() {
  ptrace(PTRACE_SINGLESTEP, pid_, 0, pending_signal_);
  return wait();
}

int Tracee::run() {
  ptrace(PTRACE_CONT, pid_, 0, pending_signal_);
  return wait();
}

int Tracee::run_for(unsigned microseconds) {
  ptrace(PTRACE_CONT, pid_, 0, pending_signal_);
  usleep(microseconds);
  kill(pid_, SIGSTOP);
  return wait();
}

void Tracee::read_mappings() {
  std::string maps = pmc::os::read_file("/proc/" + std::to_string(pid_) + "/maps").value();
  if (maps == maps_) return;
  maps_ = std::move(maps);
  mappings_.clear();
  serial_ = new_serial();
  std::istringstream lines(maps_);
  for (std::string line; std::getline(lines, line);) {
    std::string modes, device, inode, path;
    Mapping mapping{};
    char dash = 0;
    std::istringstream(line) >> std::hex >> mapping.start >> dash >> mapping.end >> modes >> mapping.offset >>
        device >> inode >> path;
    if (modes[2] != 'x') continue;
    if (!tables_.contains(path)) tables_[path] = compile_mapped(path);
    mapping.table = tables_[path] ? &*tables_[path] : nullptr;
    mappings_.push_back(mapping);
  }
  dwfl_report_begin(dwfl_.get());
  REQUIRE(dwfl_linux_proc_report(dwfl_.get(), pid_) == 0);
  dwfl_report_end(dwfl_.get(), nullptr, nullptr);
  if (!std::exchange(attached_, true)) REQUIRE(dwfl_linux_proc_attach(dwfl_.get(), pid_, true) == 0);
}

Unwound Tracee::unwind() {
  user_regs_struct r{};
  ptrace(PTRACE_GETREGS, pid_, 0, &r);
  const std::vector<uint64_t> as_perf_lists_them{r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi,
                                                 r.rbp, r.rsp, r.rip, r.r8,  r.r9,  r.r10,
                                                 r.r11, r.r12, r.r13, r.r14, r.r15};
  static std::array<std::byte, 1 << 18> stack;
  const iovec here{stack.data(), stack.size()}, there{reinterpret_cast<void*>(r.rsp), stack.size()};
  const size_t copied = std::max<ssize_t>(process_vm_readv(pid_, &here, 1, &there, 1, 0), 0);
  const auto find = [&](uint64_t address) -> std::optional<pmc::unwind::Code> {
    for (const Mapping& each : mappings_)
      if (each.start <= address && address < each.end)
        return {{each.table, address - each.start + each.offset}};
    return std::nullopt;
  };
  const pmcs_registers registers = pmc::unwind::from_perf_registers(as_perf_lists_them, false);
  const auto rule_at = [&](uint64_t address) {
    const auto code = find(address);
    return code ? std::optional(code->rule()) : std::nullopt;
  };
  const World world{r.rsp, std::span(stack).first(copied), rule_at, serial_};
  Unwound result;
  result.end = pmc::unwind::walk(registers, world.stack, find, kTracedDepth, result.frames);
  const Agreed agreed = walk_both_ways(world, registers, kTracedDepth);
  if (!agreed.frames.empty()) REQUIRE(result.frames == agreed.frames);
  result.short_steps = agreed.short_steps;
  return result;
}

std::optional<bool> Tracee::has_caller(uint64_t address) {
  Dwfl_Module* module = dwfl_addrmodule(dwfl_.get(), address);
  for (const auto get_cfi : {dwfl_module_eh_cfi, dwfl_module_dwarf_cfi}) {
    Dwarf_Addr bias = 0;
    Dwarf_Frame* frame = nullptr;
    Dwarf_CFI* cfi = get_cfi(module, &bias);
    if (!cfi || dwarf_cfi_addrframe(cfi, address - bias, &frame) != 0) continue;
    Dwarf_Op room[3], *operations = nullptr;
    size_t count = 0;
    dwarf_frame_register(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr), room, &operations,
                         &count);
    std::free(frame);
    return count > 0;
  }
  return std::nullopt;
}

std::vector<uint64_t> Tracee::unwind_with_libdw() {
  std::vector<uint64_t> frames;
  const auto add = [](Dwfl_Frame* frame, void* argument) -> int {
    auto& list = *static_cast<std::vector<uint64_t>*>(argument);
    Dwarf_Addr pc = 0;
    bool is_exact = false;
    if (list.size() == kTracedDepth || !dwfl_frame_pc(frame, &pc, &is_exact)) return DWARF_CB_ABORT;
    list.push_back(is_exact ? pc : pc - 1);
    return DWARF_CB_OK;
  };
  if (dwfl_getthread_frames(dwfl_.get(), pid_, add, &frames) != 0) return {};
  for (const uint64_t address : frames)
    if (!has_caller(address).has_value()) return {};
  return frames.empty() || has_caller(frames.back()) == true ? std::vector<uint64_t>() : frames;
}

std::string Tracee::name_of(uint64_t address) {
  Dwfl_Module* module = dwfl_addrmodule(dwfl_.get(), address);
  if (!module) return "?";
  const std::string file =
      dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  const char* symbol = file.starts_with(PROGRAMS_DIR) ? dwfl_module_addrname(module, address) : nullptr;
  return symbol ? symbol : file.substr(file.rfind('/') + 1);
}
