import java.util.List;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;

/** Spark's external shuffle service on loopback. It prints its port, and ends with its input. */
public class ShuffleService {
  public static void main(String[] arguments) throws Exception {
    var conf = new TransportConf("shuffle", MapConfigProvider.EMPTY);
    var context = new TransportContext(conf, new ExternalBlockHandler(conf, null));
    System.out.println(context.createServer("127.0.0.1", 0, List.of()).getPort());
    System.in.read();
    System.exit(0);
  }
}
