package io.firesteel.plan

import java.lang.ref.WeakReference
import java.util.concurrent.CopyOnWriteArraySet

import scala.collection.concurrent.TrieMap
import scala.jdk.CollectionConverters._

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.trees.TreeNodeTag
import org.apache.spark.sql.execution.command.ExecutedCommandExec
import org.apache.spark.sql.execution.datasources.v2.LeafV2CommandExec
import org.apache.spark.sql.execution.{SQLExecution, SparkPlan}

/** What was left to Spark in the queries that a command, such as Delta's `MERGE`, plans as it runs. */
object CommandReasons {
  private type Reasons = CopyOnWriteArraySet[String]

  /** A command that runs a stream plans queries without end, so the number of its reasons needs a bound. */
  private val MaxReasons: Int = 100

  private val Gathered: TreeNodeTag[Reasons] = TreeNodeTag("firesteel.commandReasons")

  /**
   * The reasons of each command, by the id of its outermost execution. They are held only as long as the command's
   * node.
   */
  private val commands: TrieMap[String, WeakReference[Reasons]] = TrieMap.empty

  def plansAsItRuns(plan: SparkPlan): Boolean =
    plan.isInstanceOf[ExecutedCommandExec] || plan.isInstanceOf[LeafV2CommandExec]

  /** Starts to gather, unless the command is only being explained or is part of another. */
  def start(command: SparkPlan): Unit = for (id <- outermostExecution if !commands.contains(id)) {
    val reasons = new Reasons
    command.setTagValue(Gathered, reasons)
    commands --= commands.collect { case (ended, gone) if gone.get == null => ended }
    commands(id) = new WeakReference(reasons)
  }

  def add(reasons: => Seq[String]): Unit = for {
    id <- outermostExecution
    gathered <- commands.get(id).flatMap(reference => Option(reference.get))
  } reasons.take(MaxReasons - gathered.size).foreach(gathered.add)

  /** Gives none for a command that has not run. */
  def of(command: SparkPlan): Option[Seq[String]] = command.getTagValue(Gathered).map(_.asScala.toVector)

  private def outermostExecution: Option[String] =
    SparkSession.getActiveSession.flatMap(spark =>
      Option(spark.sparkContext.getLocalProperty(SQLExecution.EXECUTION_ROOT_ID_KEY)))
}
