// SPDX-License-Identifier: GPL-2.0-or-later
// Frames that no compiler would make, for frames.c.
.macro function name
	.globl \name
	.type \name, @function
\name:
.endm

	.text

// spin_on_stack(sp): sets the stack and frame pointers, but claims to have just been called.
function spin_on_stack
	.cfi_startproc
	mov %rdi, %rsp
	mov %rdi, %rbp
1:	jmp 1b
	.cfi_endproc
	.size spin_on_stack, . - spin_on_stack

// Its frame record points to itself.
function spin_in_loop
	.cfi_startproc
	lea 1f + 1(%rip), %rax
	push %rax
	push %rax
	mov %rsp, %rbp
	mov %rbp, (%rbp)
	.cfi_def_cfa %rbp, 16
	.cfi_offset %rbp, -16
1:	jmp 1b
	.cfi_endproc
	.size spin_in_loop, . - spin_in_loop

// Claims to be a signal frame that interrupted itself. Such frames need not ascend.
function spin_in_signal_loop
	.cfi_startproc
	.cfi_signal_frame
	lea 1f(%rip), %rax
	push %rax
	push %rax
	mov %rsp, (%rsp)
	.cfi_escape 0x0f, 3, 0x77, 0, 0x06 // the frame's address is the word at rsp
	.cfi_escape 0x10, 16, 2, 0x77, 8 // the pc is at rsp + 8
1:	jmp 1b
	.cfi_endproc
	.size spin_in_signal_loop, . - spin_in_signal_loop

// generated(callee): what a JIT compiler would write. It is copied elsewhere before it runs.
	.section .rodata
	.globl generated_start, generated_end
generated_start:
	push %rbp
	mov %rsp, %rbp
	call *%rdi
	pop %rbp
	ret
generated_end:

	.section .note.GNU-stack, "", @progbits
