// SPDX-License-Identifier: GPL-2.0-or-later
// work() spins in a frame of FRAME_BYTES that is full of `decoy`. An unwinder that takes the frame
// for a smaller one finds that as its return address.

long work(long turns, void* decoy) {
  void* volatile room[FRAME_BYTES / sizeof(void*)];
  for (unsigned long i = 0; i < FRAME_BYTES / sizeof(void*); ++i) room[i] = decoy;
  for (long turn = 0; turn < turns; ++turn) __asm__ volatile("" : "+r"(turn));
  return room[0] == decoy;
}
