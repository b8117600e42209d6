package io.firesteel

import java.util.concurrent.ConcurrentLinkedQueue

import scala.jdk.CollectionConverters._

import org.apache.logging.log4j.core.appender.AbstractAppender
import org.apache.logging.log4j.core.config.Property
import org.apache.logging.log4j.core.{LogEvent, Logger}
import org.apache.logging.log4j.{Level, LogManager}
import org.apache.spark.sql.catalyst.expressions.codegen.GenerateUnsafeProjection

import io.firesteel.expressions.JvmExpression

/**
 * Finds the expressions that native code had Spark evaluate, which a plan does not show for the
 * rows that a kernel hands over. Spark logs each expression that it compiles for that.
 */
object HandOvers {
  def during[T](body: => T): (T, Set[String]) = {
    val found = new ConcurrentLinkedQueue[String]
    val appender = new AbstractAppender("hand-overs", null, null, true, Property.EMPTY_ARRAY) {
      override def append(event: LogEvent): Unit =
        if (new Throwable().getStackTrace.exists(
            _.getClassName == classOf[JvmExpression].getName)) {
          found.add(event.getMessage.getFormattedMessage.takeWhile(_ != '\n'))
        }
    }
    val name = GenerateUnsafeProjection.getClass.getName.stripSuffix("$")
    val logger = LogManager.getLogger(name).asInstanceOf[Logger]
    appender.start()
    logger.addAppender(appender)
    logger.setLevel(Level.DEBUG)
    try body -> found.asScala.toSet
    finally {
      logger.removeAppender(appender)
      logger.setLevel(Level.OFF)
    }
  }
}
