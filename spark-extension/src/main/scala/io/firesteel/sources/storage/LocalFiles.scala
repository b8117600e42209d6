package io.firesteel.sources.storage

import java.net.URI

import scala.util.Try

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{ChecksumFileSystem, FileSystem, LocalFileSystem, RawLocalFileSystem}

import io.firesteel.proto.FileSplit.Access
import io.firesteel.reflection.PrivateMembers.LocalChecksums
import io.firesteel.reflection.PublicMembers.{classThatFindsFiles, classThatOpens}

/** Finds out how `file:` paths can be read so that they give what they give Spark's reader. */
object LocalFiles {

  /** @param isExecutor whether the tasks run in this JVM */
  def access(conf: Configuration, isExecutor: Boolean): Access = {
    // Turning checksums off in the driver's own file system does not reach other JVMs.
    def othersVerify = !isExecutor && conf.getBoolean("fs.file.checksum.verify", true)
    val known = Try(FileSystem.get(URI.create("file:///"), conf)).collect {
      case raw: RawLocalFileSystem if isPlain(raw) => Access.LOCAL
      case local: LocalFileSystem if isPlainWithChecksums(local) && LocalChecksums.obstacle.isEmpty =>
        if (LocalChecksums.areVerified(local) || othersVerify) Access.LOCAL_WITH_CRC else Access.LOCAL
    }
    known.getOrElse(Access.THROUGH_CALLBACK)
  }

  /** Subclasses that change only other methods are common: Hadoop picks Hive's whenever it is on the class path. */
  private def isPlain(system: FileSystem): Boolean =
    classThatOpens(system) == classOf[RawLocalFileSystem] && classThatFindsFiles(system) == classOf[RawLocalFileSystem]

  private def isPlainWithChecksums(system: LocalFileSystem): Boolean =
    classThatOpens(system) == classOf[ChecksumFileSystem] && isPlain(system.getRawFileSystem)
}
