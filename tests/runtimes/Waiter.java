// SPDX-License-Identifier: GPL-2.0-or-later
package shop;

/** Sleeps briefly and often, beside a thread that never gets its monitor. Prints how long that took. */
public class Waiter {
  static final Object MONITOR = new Object();

  static void stuck() {
    synchronized (MONITOR) {
      System.exit(0);
    }
  }

  static long naps() throws InterruptedException {
    long began = System.nanoTime();
    for (int turn = 0; turn < 500; turn++) Thread.sleep(2);
    return System.nanoTime() - began;
  }

  public static void main(String[] words) throws Exception {
    synchronized (MONITOR) {
      new Thread(Waiter::stuck).start();
      Thread.sleep(1000);
      System.out.println(naps());
      System.in.read();
    }
  }
}
