import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.iceberg.Files;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;
import org.apache.iceberg.io.RangeReadable;
import org.apache.iceberg.io.SeekableInputStream;

/**
 * Keeps no more than Iceberg's interfaces promise. A stream serves one thread at a time, and a data
 * file is not asked whether it exists, which a role on S3 may be denied.
 */
public class StrictFileIO implements FileIO {
  private static File file(String path) {
    return new File(path.replaceFirst("^file:", ""));
  }

  private static class Stream extends SeekableInputStream implements RangeReadable {
    private final RandomAccessFile in;

    Stream(String path) {
      try {
        in = new RandomAccessFile(file(path), "r");
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    public long getPos() throws IOException {
      return in.getFilePointer();
    }

    public void seek(long to) throws IOException {
      in.seek(to);
    }

    public int read() throws IOException {
      return in.read();
    }

    public void close() throws IOException {
      in.close();
    }

    public void readFully(long from, byte[] into, int at, int size) throws IOException {
      in.seek(from);
      LockSupport.parkNanos(20_000_000);
      in.readFully(into, at, size);
    }

    public int readTail(byte[] into, int at, int size) throws IOException {
      readFully(in.length() - size, into, at, size);
      return size;
    }
  }

  public InputFile newInputFile(String path) {
    return new InputFile() {
      public long getLength() {
        return file(path).length();
      }

      public String location() {
        return path;
      }

      public boolean exists() {
        return file(path).exists();
      }

      public SeekableInputStream newStream() {
        return new Stream(path);
      }
    };
  }

  public OutputFile newOutputFile(String path) {
    OutputFile local = Files.localOutput(file(path));
    return new OutputFile() {
      public String location() {
        return path;
      }

      public InputFile toInputFile() {
        return newInputFile(path);
      }

      public PositionOutputStream createOrOverwrite() {
        return local.createOrOverwrite();
      }

      public PositionOutputStream create() {
        if (path.endsWith(".parquet")) {
          throw new IllegalStateException("may not ask whether the file exists");
        }
        return local.create();
      }
    };
  }

  public void deleteFile(String path) {
    file(path).delete();
  }

  public Map<String, String> properties() {
    return Map.of();
  }
}
