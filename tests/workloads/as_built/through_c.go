// SPDX-License-Identifier: GPL-2.0-or-later
// through_c MS: works in C.
package main

// #include <time.h>
// __attribute__((noinline)) void leaf(void) { for (volatile int turn = 0; turn < 300000; turn++) {} }
// __attribute__((noinline)) void in_c(int ms) { while (clock() < ms * 1000L) leaf(); }
import "C"
import (
	"os"
	"strconv"
)

//go:noinline
func middle(ms int) { C.in_c(C.int(ms)) }

func main() {
	ms, _ := strconv.Atoi(os.Args[1])
	middle(ms)
}
