// SPDX-License-Identifier: GPL-2.0-or-later
// Adds CPython's frames to the samples of a perf event, in its interrupt.
#include "python.bpf.h"

SEC("perf_event")
int walk_python(void* context) {
  const int keep_sample = 1;
  write_python_frames(context);
  return keep_sample;
}

char licence[] SEC("license") = "GPL";
