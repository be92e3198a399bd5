// SPDX-License-Identifier: GPL-2.0-or-later
package shop;

/**
 * Chase ROUNDS: chase() misses the cache at every step, and its neighbours, which take as many, never do. It
 * prints a line when it is ready, and begins when it has read one.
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
    System.out.println("ready");
    System.in.read();
    int node = 0;
    for (int rounds = Integer.parseInt(words[0]); rounds > 0; rounds--) {
      node = round(ring, loop, node);
    }
    System.out.println("done");
    System.in.read();
  }
}
