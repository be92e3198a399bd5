// SPDX-License-Identifier: GPL-2.0-or-later
// A 32-bit program that spins for ever in _start > outer > inner, with frame pointers.
	.text
	.globl _start
	.type _start, @function
_start:
	xor %ebp, %ebp
	call outer
	.size _start, . - _start

	.type outer, @function
outer:
	push %ebp
	mov %esp, %ebp
	push %eax
	call inner
	.size outer, . - outer

	.type inner, @function
inner:
	push %ebp
	mov %esp, %ebp
1:	jmp 1b
	.size inner, . - inner

	.section .note.GNU-stack, "", @progbits
