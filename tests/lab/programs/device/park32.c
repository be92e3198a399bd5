// SPDX-License-Identifier: GPL-2.0-or-later
// A 32-bit x86 program without a C library. It pauses for ever, with its registers as in `device-wait park`.
__asm__(
    ".globl _start; _start: mov $0x101, %edx; mov $0x102, %ecx; mov $0x103, %ebx; mov $0x104, %esi;"
    "mov $0x105, %edi; mov $0x106, %ebp; 1: mov $29, %eax; int $0x80; jmp 1b");
