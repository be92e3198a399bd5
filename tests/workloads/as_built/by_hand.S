// SPDX-License-Identifier: GPL-2.0-or-later
// No frame information. work() makes a frame record, and calls one routine that leaves the stack alone, and
// one that pushes registers and uses the frame pointer as a counter.
#define ROUTINE(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

  .text
ROUTINE(frameless)
  mov $200000, %ecx
1:
  dec %ecx
  jnz 1b
  ret
END(frameless)

ROUTINE(pushing)
  push %rbx
  push %rbp
  sub $40, %rsp
  mov $200000, %ebp
1:
  dec %ebp
  jnz 1b
  add $40, %rsp
  pop %rbp
  pop %rbx
  ret
END(pushing)

ROUTINE(work)
  push %rbp
  mov %rsp, %rbp
  call frameless
  call pushing
  pop %rbp
  ret
END(work)

  .section .note.GNU-stack, "", @progbits
