// SPDX-License-Identifier: GPL-2.0-or-later
package shop;

import java.io.BufferedReader;
import java.io.InputStreamReader;

/**
 * chase() misses the cache at every step, and its neighbours, which take as many, never do. It
 * prints a line whenever it is ready, and then reads a number of rounds.
 */
public class Chase {
  static final int NODES = 1 << 21;
  static final int STEPS = 20000;
  static volatile int sink;

  static int chase(int[] next, int node) {
    for (int step = 0; step < STEPS; step++) {
      node = next[node]; // the load
    }
    return node;
  }

  static int before(int[] next, int node) {
    for (int step = 0; step < STEPS; step++) {
      node = next[node];
    }
    return node;
  }

  static int after(int[] next, int node) {
    for (int step = 0; step < STEPS; step++) {
      node = next[node];
    }
    return node;
  }

  static int round(int[] ring, int[] loop, int node) {
    sink = before(loop, 0);
    node = chase(ring, node);
    sink = after(loop, 0);
    return node;
  }

  public static void main(String[] words) throws Exception {
    final int[] ring = new int[NODES];
    for (int node = 0; node < NODES; node += 16) {
      ring[node] = (node * 20077 + 16 * 12345) & (NODES - 1);
    }
    final int[] loop = new int[1];
    int node = 0;
    for (int warming = 0; warming < 20; warming++) {
      node = round(ring, loop, node);
    }
    final BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    while (true) {
      System.out.println("ready");
      for (int rounds = Integer.parseInt(input.readLine()); rounds > 0; rounds--) {
        node = round(ring, loop, node);
      }
    }
  }
}
