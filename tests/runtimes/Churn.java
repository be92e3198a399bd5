// SPDX-License-Identifier: GPL-2.0-or-later
package shop;

import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.IntConsumer;

/**
 * Churn SECONDS: loads, compiles, runs and unloads classes that differ only in their names. It prints each
 * one's number, a 0, and when it began and ended.
 */
public class Churn {
  static final class Loader extends ClassLoader {
    Class<?> define(String bytes) {
      return defineClass(null, bytes.getBytes(StandardCharsets.ISO_8859_1), 0, bytes.length());
    }
  }

  static void runOnce(String template, int number, StringBuilder log) throws ReflectiveOperationException {
    final Class<?> made = new Loader().define(template.replace("Made000000", String.format("Made%06d", number)));
    final IntConsumer work = (IntConsumer) made.getDeclaredConstructor().newInstance();
    final long began = System.nanoTime();
    final long end = began + (number % 10 == 0 ? 200_000_000 : 8_000_000);
    while (System.nanoTime() < end) {
      work.accept(2000);
    }
    log.append(number).append(" 0 ").append(began).append(' ').append(System.nanoTime()).append('\n');
  }

  public static void main(String[] words) throws Exception {
    final String template;
    try (InputStream file = Churn.class.getResourceAsStream("Churn$Made000000.class")) {
      template = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
    }
    final StringBuilder log = new StringBuilder();
    final long end = System.nanoTime() + (long) (Double.parseDouble(words[0]) * 1e9);
    for (int number = 1; System.nanoTime() < end; number++) {
      runOnce(template, number, log);
      System.gc();
    }
    System.out.print(log);
  }

  public static class Made000000 implements IntConsumer {
    public long total;

    @Override
    public void accept(int rounds) {
      for (int number = 0; number < rounds; number++) {
        total = total * 31 + (total >>> 7) + number;
      }
    }
  }
}
