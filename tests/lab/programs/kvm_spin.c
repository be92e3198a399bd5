// SPDX-License-Identifier: GPL-2.0-or-later
// kvm_spin TURNS: runs a KVM guest that retires 2 * TURNS + 1 instructions and then halts.
#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum { kPage = 4096 };

// In real mode: nop; again: dec ecx; jnz again; hlt.
static const unsigned char kCode[] = {0x90, 0x66, 0x49, 0x75, 0xfc, 0xf4};

static int control(int descriptor, unsigned long request, void* argument) {
  const int result = ioctl(descriptor, request, argument);
  if (result < 0) err(1, "KVM request %#lx", request);
  return result;
}

static void* map(int flags, int descriptor) {
  void* page = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_SHARED | flags, descriptor, 0);
  if (page == MAP_FAILED) err(1, "mmap");
  return page;
}

int main(int argc, char** argv) {
  if (argc != 2) errx(2, "usage: kvm_spin TURNS");
  const int machine = control(open("/dev/kvm", O_RDWR | O_CLOEXEC), KVM_CREATE_VM, NULL);
  void* memory = memcpy(map(MAP_ANONYMOUS, -1), kCode, sizeof kCode);
  control(machine, KVM_SET_USER_MEMORY_REGION,
          &(struct kvm_userspace_memory_region){.memory_size = kPage, .userspace_addr = (uintptr_t)memory});

  const int cpu = control(machine, KVM_CREATE_VCPU, NULL);
  struct kvm_sregs segments;
  control(cpu, KVM_GET_SREGS, &segments);
  segments.cs.base = 0;
  segments.cs.selector = 0;
  control(cpu, KVM_SET_SREGS, &segments);
  control(cpu, KVM_SET_REGS, &(struct kvm_regs){.rcx = strtoul(argv[1], NULL, 10), .rflags = 2});

  const struct kvm_run* run = map(0, cpu);
  control(cpu, KVM_RUN, NULL);
  if (run->exit_reason != KVM_EXIT_HLT) errx(1, "the guest stopped for reason %u", run->exit_reason);
  return 0;
}
