// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/bpf/object.h"

#include "base/model/error.h"

#ifdef PMC_BPF_FOLDER

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include <cerrno>
#include <memory>

#include "base/os/file.h"
#include "base/os/lazy_library.h"

#define PMC_BPF(name) PMC_LAZY(PMC_SONAME_bpf, name)
#define PMC_EMBED(name)                                                                         \
  asm(".pushsection .rodata\n.balign 8\npmc_bpf_" #name ": .incbin \"" PMC_BPF_FOLDER "/" #name \
      ".bpf.o"                                                                                  \
      "\"\npmc_bpf_" #name "_end:\n.popsection");                                               \
  extern "C" const char pmc_bpf_##name, pmc_bpf_##name##_end

PMC_EMBED(walker);
PMC_EMBED(waits);

namespace pmc::bpf {
namespace {

using OpenObject = std::unique_ptr<bpf_object, decltype(&bpf_object__close)>;

OpenObject open_embedded(const char& start, const char& end) {
  const auto bytes = reinterpret_cast<std::uintptr_t>(&end) - reinterpret_cast<std::uintptr_t>(&start);
  return {PMC_BPF(bpf_object__open_mem)(&start, bytes, nullptr), PMC_BPF(bpf_object__close)};
}

/// Returns 0 or an errno value.
int load(bpf_object* object, const Object::Sizes& sizes, const std::string& option) {
  for (const auto& [name, entries] : sizes)
    PMC_BPF(bpf_map__set_max_entries)(PMC_BPF(bpf_object__find_map_by_name)(object, name.c_str()), entries);
  if (bpf_program* chosen = PMC_BPF(bpf_object__find_program_by_name)(object, option.c_str()))
    PMC_BPF(bpf_program__set_autoload)(chosen, true);
  return -PMC_BPF(bpf_object__load)(object);
}

}  // namespace

Object::Object(File file, const Sizes& sizes, const std::string& option) {
  if (access("/sys/kernel/btf/vmlinux", F_OK) != 0)
    throw Error("this kernel has no BTF",
                "load the kernel module, or use a kernel with CONFIG_DEBUG_INFO_BTF");
  if (os::find_function<void()>(PMC_SONAME_bpf, "libbpf_set_print") == nullptr)
    throw Error(PMC_SONAME_bpf " cannot be loaded", "install its package, or load the kernel module");
  PMC_BPF(libbpf_set_print)(nullptr);
  const OpenObject object = file == File::walker ? open_embedded(pmc_bpf_walker, pmc_bpf_walker_end)
                                                 : open_embedded(pmc_bpf_waits, pmc_bpf_waits_end);
  const int error = object ? load(object.get(), sizes, option) : errno;
  if (error == EPERM)
    throw Error("this user may not load BPF programs", "run as root, or with CAP_BPF and CAP_PERFMON");
  if (error != 0) {
    throw Error("the kernel refuses the BPF program (" + os::error_text(error) + ")",
                file == File::walker ? "load the kernel module, or use Linux 5.10 or later"
                                     : "load the kernel module, or use Linux 5.15 or later");
  }
  const auto keep = [this](const char* name, int fd) {
    if (fd >= 0 && !(parts_[name] = os::Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0))))
      throw Error("too many files are open", "raise ulimit -Hn");
  };
  for (bpf_program* at = nullptr; (at = PMC_BPF(bpf_object__next_program)(object.get(), at)) != nullptr;)
    keep(PMC_BPF(bpf_program__name)(at), PMC_BPF(bpf_program__fd)(at));
  for (bpf_map* at = nullptr; (at = PMC_BPF(bpf_object__next_map)(object.get(), at)) != nullptr;)
    keep(PMC_BPF(bpf_map__name)(at), PMC_BPF(bpf_map__fd)(at));
}

bool Object::update(const std::string& map, const void* key, const void* value) const {
  if (value == nullptr) return PMC_BPF(bpf_map_delete_elem)(fd(map), key) == 0;
  return PMC_BPF(bpf_map_update_elem)(fd(map), key, value, BPF_ANY) == 0;
}

os::Fd Object::attach(const std::string& program) const {
  return os::Fd(PMC_BPF(bpf_raw_tracepoint_open)(nullptr, fd(program)));
}

os::Fd Object::iterate(const std::string& program) const {
  const os::Fd link(PMC_BPF(bpf_link_create)(fd(program), 0, BPF_TRACE_ITER, nullptr));
  return os::Fd(link ? PMC_BPF(bpf_iter_create)(link.get()) : -1);
}

}  // namespace pmc::bpf

#else

namespace pmc::bpf {

Object::Object(File /*file*/, const Sizes& /*sizes*/, const std::string& /*option*/) {
  throw Error("this build of pmcsample has no BPF program",
              "load the kernel module, or build again with clang and libbpf-dev installed");
}

bool Object::update(const std::string& /*map*/, const void* /*key*/, const void* /*value*/) const {
  return false;
}

os::Fd Object::attach(const std::string& /*program*/) const {
  return {};
}

os::Fd Object::iterate(const std::string& /*program*/) const {
  return {};
}

}  // namespace pmc::bpf

#endif
