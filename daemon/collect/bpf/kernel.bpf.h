// SPDX-License-Identifier: GPL-2.0-or-later
// The few fields of the kernel's that our programs read. libbpf finds their offsets.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
// These need the types above.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

struct mm_struct {
  unsigned long start_stack;
} KERNEL_TYPE;

struct thread_struct {
  unsigned long fsbase;
} KERNEL_TYPE;

struct task_struct {
  unsigned int __state;  // NOLINT(bugprone-reserved-identifier): it is the kernel's name.
  unsigned int flags;
  unsigned int in_iowait : 1;
  int on_cpu;
  int pid;
  int tgid;
  struct mm_struct* mm;
  struct thread_struct thread;
} KERNEL_TYPE;

struct pt_regs {
  unsigned long ax, dx, cx, bx, si, di, bp, sp, r8, r9, r10, r11, r12, r13, r14, r15, ip;
} KERNEL_TYPE;

struct seq_file;

struct bpf_iter_meta {
  struct seq_file* seq;
} KERNEL_TYPE;

struct bpf_iter__task {  // NOLINT(bugprone-reserved-identifier)
  struct bpf_iter_meta* meta;
  struct task_struct* task;
} KERNEL_TYPE;

#define TASK_RUNNING 0
#define TASK_DEAD 0x80
#define PF_KTHREAD 0x00200000
