package io.firesteel.plugins

import java.util.Locale

import scala.collection.mutable
import scala.jdk.CollectionConverters._
import scala.util.control.NonFatal

import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.analysis.FunctionRegistry
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo
import org.apache.spark.{SparkContext, SparkEnv}

import io.firesteel.Settings

/** Makes the functions of `spark.firesteel.plugins` known to a session, as it is created. */
object Plugins {
  def register(extensions: SparkSessionExtensions): Unit = {
    val owners = mutable.Map.empty[String, String]
    val seen = mutable.Set.empty[Library]
    Option(SparkEnv.get).toSeq.flatMap(env => Settings.plugins(env.conf)).foreach { name =>
      try {
        val library = Library.named(name, SparkContext.getOrCreate())
        if (seen.add(library)) register(extensions, library, name, owners)
      } catch {
        case NonFatal(cause) =>
          throw new IllegalArgumentException(
            s"Cannot load the plug-in '$name' of ${Settings.Plugins}: ${cause.getMessage}",
            cause)
      }
    }
  }

  private def register(
      extensions: SparkSessionExtensions,
      library: Library,
      libraryName: String,
      owners: mutable.Map[String, String]): Unit = {
    val plugin = library.load()
    plugin.getFunctionsList.asScala.foreach { declared =>
      val name = declared.getName.toLowerCase(Locale.ROOT)
      val identifier = FunctionIdentifier(name)
      val builtIn = Some("Spark").filter(_ => FunctionRegistry.builtin.functionExists(identifier))
      builtIn.orElse(owners.put(name, s"the plug-in '$libraryName'")).foreach { owner =>
        throw new IllegalArgumentException(s"it has a function $name, and so has $owner")
      }
      val signature = Signature(library, declared)
      val usage = s"${signature.text} - ${declared.getDescription}"
      val origin = s"${plugin.getName} ${plugin.getVersion}"
      val info = new ExpressionInfo(origin, null, name, usage, "", "", "", "", "", "", "")
      extensions.injectFunction((identifier, info, signature.call))
    }
  }
}
