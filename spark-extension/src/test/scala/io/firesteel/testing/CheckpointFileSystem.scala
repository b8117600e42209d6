package io.firesteel.testing

import java.net.URI

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.permission.FsPermission
import org.apache.hadoop.fs.{ChecksumFs, DelegateToFileSystem, FileStatus, Path, RawLocalFileSystem}

/**
 * Local files for Hadoop's `FileContext`, through which Spark writes checkpoints and Delta its log. Firesteel does not
 * use that API.
 *
 * Hadoop's own starts `chmod` for each file that it creates, and `readlink` several times for each that it renames.
 * This one leaves permissions at their defaults, and follows links.
 */
final class CheckpointFileSystem(root: URI, conf: Configuration) extends ChecksumFs(new WithoutProcesses(root, conf))

private final class WithoutProcesses(root: URI, conf: Configuration)
    extends DelegateToFileSystem(root.resolve("/"), new PlainFiles, conf, "file", false) {
  override def getUriDefaultPort: Int = -1

  override def isValidName(name: String): Boolean = true
}

private final class PlainFiles extends RawLocalFileSystem {
  override def setPermission(path: Path, permission: FsPermission): Unit = ()

  override def getFileLinkStatus(path: Path): FileStatus = getFileStatus(path)
}
