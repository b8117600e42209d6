package io.firesteel.reflection

import java.lang.reflect.{Executable, InvocationTargetException, Method, Proxy}

import scala.collection.concurrent.TrieMap
import scala.jdk.CollectionConverters._
import scala.language.dynamics
import scala.reflect.NameTransformer

import org.apache.commons.lang3.ClassUtils
import org.apache.commons.lang3.reflect.FieldUtils

/**
 * An object or class whose members the compiler cannot see: they are private, or not every release has them.
 * `foreign.name(...)` calls its method of that name. Errors pass unchanged.
 */
final class Foreign private (private val target: Any, owner: => Class[_]) extends Dynamic {

  def selectDynamic(name: String): Foreign = applyDynamic(name)()

  def applyDynamic(name: String)(arguments: Any*): Foreign = {
    val plain = arguments.map(Foreign.unwrap)
    Foreign(Foreign.passingErrors(Foreign.method(owner, name, plain).invoke(target, plain: _*)))
  }

  def as[T]: T = target.asInstanceOf[T]

  def ifPresent: Option[Foreign] = if (target == null) None else Some(this)

  /** The elements of an array, an option, or a collection of Java or Scala. */
  def elements: Seq[Foreign] = (target match {
    case java: java.lang.Iterable[_] => java.asScala.toVector
    case array: Array[_] => array.toVector
    case option: Option[_] => option.toVector
    case other => other.asInstanceOf[Iterable[Any]].toVector
  }).map(Foreign(_))

  def className: String = owner.getName

  def isA(name: String): Boolean = sibling(name).toClass.isInstance(target)

  def has(method: String): Boolean = Foreign.methods(owner).exists(_.getName == method)

  /** Reads a field, of this object or of this class. */
  def read(field: String): Foreign = Foreign(FieldUtils.getField(owner, field, true).get(target))

  def assign(field: String, value: Any): Unit = FieldUtils.getField(owner, field, true).set(target, value)

  /** The objects that a lambda has captured. */
  def captured: Seq[AnyRef] =
    if (!owner.isSynthetic) Nil
    else owner.getDeclaredFields.toSeq.flatMap(field => Option(read(field.getName).as[AnyRef]))

  /** Makes an object of this class. */
  def construct(arguments: Any*): Foreign = {
    val plain = arguments.map(Foreign.unwrap)
    val constructor = Foreign.matching(owner.getDeclaredConstructors.toSeq, plain, className)
    Foreign(Foreign.passingErrors(constructor.newInstance(plain: _*)))
  }

  /** Copies an instance of a case class, with another value for one parameter. */
  def copyWith(parameter: String, value: Any): Foreign = {
    val size = as[Product].productArity
    val place =
      owner.getConstructors.find(_.getParameterCount == size).get.getParameters.indexWhere(_.getName == parameter)
    applyDynamic("copy")(as[Product].productIterator.toVector.updated(place, value): _*)
  }

  /** Another class of the same library. */
  def sibling(name: String): Foreign = Foreign.load(name, owner.getClassLoader)

  /** A Scala object of the same library. */
  def module(name: String): Foreign = sibling(name + "$").read("MODULE$")

  def toClass: Class[_] = owner

  /** An object of this interface. It does as `rest` does, but for the calls that `own` matches. */
  def implement(rest: Foreign)(own: PartialFunction[(String, Seq[Foreign]), Any]): Foreign =
    Foreign(
      Proxy.newProxyInstance(
        owner.getClassLoader,
        Array[Class[_]](owner),
        (_, method, passed) => {
          val arguments = Option(passed).toSeq.flatMap(_.toSeq)
          def asUsual = Foreign.passingErrors(method.invoke(rest.target, arguments: _*))
          Foreign.unwrap(own.lift((method.getName, arguments.map(Foreign(_)))).getOrElse(asUsual))
        }))

  override def toString: String = String.valueOf(target)
}

object Foreign {
  private type Signature = (String, Seq[Option[Class[_]]])

  private val found = new ClassValue[TrieMap[Signature, Method]] {
    override def computeValue(owner: Class[_]): TrieMap[Signature, Method] = TrieMap.empty
  }

  def apply(target: Any): Foreign = new Foreign(target, target.getClass)

  /** A class, whose static methods can be called. */
  def ofClass(loaded: Class[_]): Foreign = new Foreign(null, loaded)

  def load(name: String, loader: ClassLoader): Foreign = ofClass(Class.forName(name, true, loader))

  /** A class of the user's jars, if they have it. */
  def find(name: String): Option[Foreign] =
    try Some(load(name, Thread.currentThread.getContextClassLoader))
    catch { case _: ClassNotFoundException | _: LinkageError => None }

  private def unwrap(value: Any): AnyRef = value match {
    case foreign: Foreign => foreign.as[AnyRef]
    case plain => plain.asInstanceOf[AnyRef]
  }

  private def methods(owner: Class[_]): Seq[Method] =
    ClassUtils.hierarchy(owner, ClassUtils.Interfaces.INCLUDE).asScala.toSeq.flatMap(_.getDeclaredMethods)

  private def method(owner: Class[_], name: String, arguments: Seq[AnyRef]): Method =
    found
      .get(owner)
      .getOrElseUpdate(
        (name, arguments.map(Option(_).map(_.getClass))),
        matching(
          methods(owner).filter(_.getName == NameTransformer.encode(name)),
          arguments,
          s"${owner.getName}.$name"))

  private def matching[E <: Executable](all: Seq[E], arguments: Seq[AnyRef], name: String): E = {
    val types = ClassUtils.toClass(arguments: _*)
    val chosen =
      all
        .find(one => ClassUtils.isAssignable(types, one.getParameterTypes, true))
        .getOrElse(throw new NoSuchMethodException(types.mkString(s"$name(", ", ", ")")))
    chosen.setAccessible(true)
    chosen
  }

  private[reflection] def passingErrors[T](call: => T): T =
    try call
    catch { case error: InvocationTargetException => throw error.getCause }
}
