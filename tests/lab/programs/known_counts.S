// SPDX-License-Identifier: GPL-2.0-or-later
// A program whose every event can be counted on paper, as test_model.py does.
// ROUNDS, LINES and FORGET (the value of LAB_FORGET) are given to the assembler.
#include <asm/unistd.h>

	.globl _start
	.balign 64
_start:
	// As a real-time task, it shares its CPU's cache with no other program.
	mov $__NR_sched_setscheduler, %eax
	xor %edi, %edi
	mov $1, %esi // SCHED_FIFO
	lea priority(%rip), %rdx
	syscall
	mov $FORGET, %eax
	cpuid
	mov $ROUNDS, %r8d
round:
	lea memory(%rip), %rsi
	mov $LINES, %ecx
line:
	mov (%rsi), %rax              // A load that misses.
	add %rax, 8(%rsi)             // A load and a store; the store faults on a new page.
	lock incq 16(%rsi)            // A load and a store.
	movups %xmm0, LINES * 64(%rsi) // A store that misses.
	add $64, %rsi
	dec %ecx
	jnz line
	call fill                     // A store that misses.
	dec %r8d
	jnz round
	mov $FORGET, %eax             // The next run too starts without its code in the cache.
	cpuid
	mov $__NR_exit, %eax
	xor %edi, %edi
	syscall

fill:
	lea memory(%rip), %rdi
	add $2 * LINES * 64, %rdi
	mov $64, %ecx
	rep stosb                     // 64 stores, of which the first misses.
	ret                           // A load.

	.data
priority:
	.long 1

	.bss
	.balign 4096
memory:
	.skip 2 * LINES * 64 + 64

	.section .note.GNU-stack, "", @progbits
