// SPDX-License-Identifier: GPL-2.0-or-later
package shop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;
import java.util.zip.Deflater;

/** Split MODE SECONDS: spends 75% of its time under heavy() and 25% under light(). */
public class Split {
  static volatile long sink;

  static long spin(int rounds) {
    long total = sink;
    for (int number = 0; number < rounds; number++) {
      total = total * 31 + (total >>> 7) + number; // the hot line
    }
    return total;
  }

  static void heavy() {
    sink = spin(300000);
  }

  static void light() {
    sink = spin(100000);
  }

  static void common() {
    heavy(); // calls heavy
    light();
  }

  /** For so much CPU time, so that a busy machine gives as many samples. */
  static void repeat(double seconds, Runnable step) {
    final ThreadMXBean clock = ManagementFactory.getThreadMXBean();
    final long end = clock.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
    while (clock.getCurrentThreadCpuTime() < end) {
      step.run();
    }
  }

  static void squeeze(byte[] data, byte[] packed) {
    final Deflater deflater = new Deflater(9);
    deflater.setInput(data);
    deflater.finish();
    deflater.deflate(packed);
    deflater.end();
  }

  static void copy(long[] from, long[] to) {
    System.arraycopy(from, 0, to, 0, from.length);
  }

  interface Shape {
    int area(int side);
  }

  /** Small methods that cannot be inlined, so that many samples fall in prologues, epilogues and stubs. */
  static void dispatch(Shape[] shapes) {
    int total = 0;
    for (int number = 0; number < 1000; number++) {
      total += shapes[number % shapes.length].area(number);
    }
    sink = total;
  }

  static class Base {
    int step() {
      return 1;
    }
  }

  static class Derived extends Base {
    @Override
    int step() {
      return 2;
    }
  }

  static Base base = new Base();
  static boolean loadsDerived;

  static void below(double seconds) throws ReflectiveOperationException {
    if (loadsDerived) {
      base = (Base) Class.forName("shop.Split$Derived").getDeclaredConstructor().newInstance();
      repeat(seconds, Split::common);
    }
  }

  /** It is compiled on the assumption that Base has no subclass, which fails while it is on the stack. */
  static int optimistic(double seconds) throws ReflectiveOperationException {
    below(seconds); // deoptimised here
    return base.step();
  }

  public static void main(String[] words) throws Exception {
    final double seconds = Double.parseDouble(words[1]);
    switch (words[0]) {
      case "jni":
        final byte[] data = new byte[200000];
        final byte[] packed = new byte[300000];
        new Random(1).nextBytes(data);
        repeat(seconds, () -> squeeze(data, packed));
        break;
      case "stubs":
        final long[] from = new long[100000];
        final long[] to = new long[100000];
        repeat(seconds, () -> copy(from, to));
        break;
      case "calls":
        final Shape[] shapes = {side -> side, side -> side * side, side -> 3 * side, side -> side / 2};
        repeat(seconds, () -> dispatch(shapes));
        break;
      case "deoptimised":
        for (int round = 0; round < 100000; round++) {
          sink += optimistic(0);
        }
        loadsDerived = true;
        optimistic(seconds);
        break;
      case "threads":
        final Thread other = new Thread(() -> repeat(seconds, Split::common));
        other.start();
        other.join();
        break;
      default:
        repeat(seconds, Split::common);
    }
  }
}
