package io.firesteel.generated.plans

import java.util.SplittableRandom

/** The random choices of one plan or table, which depend on nothing but the two numbers. */
final class Dice(seed: Long, index: Long) {
  private val random = new SplittableRandom(new SplittableRandom(seed).nextLong() + index).split()

  def chance(percent: Int): Boolean = random.nextInt(100) < percent

  def between(least: Int, most: Int): Int = random.nextInt(least, most + 1)

  def oneOf[T](choices: Seq[T]): T = choices(random.nextInt(choices.size))

  def pick[T](choices: T*): T = oneOf(choices)

  def weighted[T](choices: (Int, T)*): T = {
    val ends = choices.scanLeft(0)(_ + _._1).tail
    val roll = random.nextInt(ends.last)
    choices(ends.indexWhere(roll < _))._2
  }

  def several[T](least: Int, most: Int)(make: => T): Seq[T] = Seq.fill(between(least, most))(make)

  /** The text, or else nothing. */
  def maybe(percent: Int)(text: => String): String = if (chance(percent)) text else ""
}
