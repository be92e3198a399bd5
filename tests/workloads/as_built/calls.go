// SPDX-License-Identifier: GPL-2.0-or-later
// calls leaf|allocate MS: works for so many milliseconds, in a function without a frame or on the system stack.
package main

import (
	"os"
	"runtime/debug"
	"strconv"
	"syscall"
)

var result int
var kept []byte

//go:noinline
func leaf(x int) int {
	for turn := 0; turn < 300000; turn++ {
		x = x*x + turn
	}
	return x
}

//go:noinline
func middle() { result = leaf(result) + 1 }

//go:noinline
func allocate() {
	for turn := 0; turn < 100; turn++ {
		kept = make([]byte, 33000)
	}
}

func milliseconds() int {
	var usage syscall.Rusage
	syscall.Getrusage(0, &usage)
	return int((usage.Utime.Nano() + usage.Stime.Nano()) / 1000000)
}

func main() {
	debug.SetGCPercent(400)
	end, _ := strconv.Atoi(os.Args[2])
	for milliseconds() < end {
		if os.Args[1] == "leaf" {
			middle()
		} else {
			allocate()
		}
	}
}
