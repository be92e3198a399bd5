// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/bpf/program.h"

#include "base/model/error.h"

#ifdef PMC_BPF_OBJECT

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include <cerrno>
#include <memory>

#include "base/os/file.h"
#include "base/os/lazy_library.h"

#define PMC_BPF(name) PMC_LAZY(PMC_SONAME_bpf, name)

asm(".pushsection .rodata\n.balign 8\npmc_bpf_object: .incbin \"" PMC_BPF_OBJECT
    "\"\npmc_bpf_object_end:\n.popsection");
extern "C" const char pmc_bpf_object, pmc_bpf_object_end;

namespace pmc::bpf {

Program::Program() {
  if (access("/sys/kernel/btf/vmlinux", F_OK) != 0)
    throw Error("this kernel has no BTF",
                "load the kernel module, or use a kernel with CONFIG_DEBUG_INFO_BTF");
  if (os::find_function<void()>(PMC_SONAME_bpf, "libbpf_set_print") == nullptr)
    throw Error(PMC_SONAME_bpf " cannot be loaded", "install its package, or load the kernel module");
  PMC_BPF(libbpf_set_print)(nullptr);
  const auto bytes = reinterpret_cast<std::uintptr_t>(&pmc_bpf_object_end) -
                     reinterpret_cast<std::uintptr_t>(&pmc_bpf_object);
  const std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object(
      PMC_BPF(bpf_object__open_mem)(&pmc_bpf_object, bytes, nullptr), PMC_BPF(bpf_object__close));
  const int error = object ? -PMC_BPF(bpf_object__load)(object.get()) : errno;
  if (error == EPERM)
    throw Error("this user may not load BPF programs", "run as root, or with CAP_BPF and CAP_PERFMON");
  if (error != 0) {
    throw Error("the kernel refuses the BPF program (" + os::error_text(error) + ")",
                "load the kernel module, or use Linux 5.10 or later");
  }
  const auto keep = [](int fd) { return os::Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0)); };
  program_ =
      keep(PMC_BPF(bpf_program__fd)(PMC_BPF(bpf_object__find_program_by_name)(object.get(), "walk_python")));
  layouts_ = keep(PMC_BPF(bpf_object__find_map_fd_by_name)(object.get(), "layouts"));
  outputs_ = keep(PMC_BPF(bpf_object__find_map_fd_by_name)(object.get(), "outputs"));
  if (!program_ || !layouts_ || !outputs_) throw Error("too many files are open", "raise ulimit -Hn");
}

bool Program::set_output(unsigned cpu, int event) const {
  return PMC_BPF(bpf_map_update_elem)(outputs_.get(), &cpu, &event, BPF_ANY) == 0;
}

bool Program::set_layout(std::uint64_t start_stack, const pmcs_cpython_layout* layout) const {
  if (layout == nullptr) return PMC_BPF(bpf_map_delete_elem)(layouts_.get(), &start_stack) == 0;
  return PMC_BPF(bpf_map_update_elem)(layouts_.get(), &start_stack, layout, BPF_ANY) == 0;
}

}  // namespace pmc::bpf

#else

namespace pmc::bpf {

Program::Program() {
  throw Error("this build of pmcsample has no BPF program",
              "load the kernel module, or build again with clang and libbpf-dev installed");
}

bool Program::set_output(unsigned /*cpu*/, int /*event*/) const {
  return false;
}

bool Program::set_layout(std::uint64_t /*start_stack*/, const pmcs_cpython_layout* /*layout*/) const {
  return false;
}

}  // namespace pmc::bpf

#endif
