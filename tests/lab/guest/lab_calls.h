// SPDX-License-Identifier: GPL-2.0-or-later
// Calls from a guest program to the emulator. They are CPUID leaves, so they need no driver and no
// privilege. The arguments go in RDI and RSI, and the result comes back in EAX.
#pragma once

#include <stdint.h>

enum LabCall {
  LAB_BOOTED = 0x4c414200,  // The point at which a snapshot is taken.
  LAB_WAIT,                 // 1 if the host has sent something; else the machine will pause.
  LAB_RECEIVE,              // Fill (address, size) from the host. The pages must be resident.
  LAB_SEND,                 // Send (address, size) to the host. The pages must be resident.
  LAB_NMI_COST,             // Write a struct LabNmiCost to (address), and start afresh.
  LAB_FOREIGN_NMI,          // Raise an NMI on this CPU that no counter caused.
  LAB_SKIP,                 // Count (n) instructions on this CPU as if the caller had run them.
  LAB_FORGET,               // Empty this CPU's caches and branch predictor.
  LAB_CALL_END,
};

struct LabNmiCost {
  uint64_t nmis;
  uint64_t median_instructions;
  uint64_t register_accesses;
};

#ifndef NEED_CPU_H  // The emulator, which defines this, may not itself run on x86.
static inline uint32_t lab_call(enum LabCall call, uint64_t first, uint64_t second) {
  uint32_t result = call;
  __asm__ volatile("cpuid" : "+a"(result) : "D"(first), "S"(second) : "rbx", "rcx", "rdx", "memory");
  return result;
}
#endif
