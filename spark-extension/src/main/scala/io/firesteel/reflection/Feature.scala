package io.firesteel.reflection

import java.lang.reflect.{AccessibleObject, Field, InvocationTargetException, Method}

import scala.reflect.{ClassTag, classTag}
import scala.util.control.NonFatal

/**
 * Something that Firesteel can do only through private members of Spark or of a library that comes with it. Its methods
 * may be called only if it has no obstacle.
 *
 * @param purpose completes the sentence "Firesteel needs these members to ..."
 */
abstract class Feature private[reflection] (purpose: String) {
  private[reflection] def members: Seq[Member[_]]

  /** Why the feature is off. A vendor's build of Spark may have renamed or dropped a member. */
  lazy val obstacle: Option[String] = members.find(_.isMissing).map { member =>
    s"this build of Spark lacks ${member.name}, which Firesteel needs to $purpose"
  }
}

/** A private member, which is looked up once. The look-up may fail in any way, even as it loads a class. */
private[reflection] sealed abstract class Member[M <: AccessibleObject](val name: String) {
  protected def lookUp(): M

  protected lazy val found: Option[M] =
    try {
      val member = lookUp()
      member.setAccessible(true)
      Some(member)
    } catch { case NonFatal(_) | _: LinkageError => None }

  def isMissing: Boolean = found.isEmpty
}

private[reflection] final class PrivateField[T: ClassTag](ownerName: String, field: String, owner: => Class[_])
    extends Member[Field](s"$ownerName.$field") {

  def apply(target: AnyRef): T = found.get.get(target).asInstanceOf[T]

  override protected def lookUp(): Field = {
    val declared = owner.getDeclaredField(field)
    require(classTag[T].runtimeClass.isAssignableFrom(declared.getType))
    declared
  }
}

private[reflection] final class PrivateMethod[T: ClassTag](ownerName: String, method: String, owner: => Class[_])(
    parameters: => Seq[Class[_]])
    extends Member[Method](s"$ownerName.$method") {

  /** The method's own errors pass unchanged. */
  def apply(target: AnyRef, arguments: AnyRef*): T =
    try found.get.invoke(target, arguments: _*).asInstanceOf[T]
    catch { case error: InvocationTargetException => throw error.getCause }

  override protected def lookUp(): Method = {
    val declared = owner.getDeclaredMethod(method, parameters: _*)
    require(classTag[T].runtimeClass.isAssignableFrom(declared.getReturnType))
    declared
  }
}
