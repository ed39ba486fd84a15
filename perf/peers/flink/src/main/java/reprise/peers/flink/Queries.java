package reprise.peers.flink;

import org.apache.flink.streaming.api.datastream.DataStream;
import reprise.peers.Event;

/** The queries of perf/nexmark. They need object reuse, heap state, and watermarks on the events. */
public final class Queries {
  private Queries() {}

  public static DataStream<Row> build(String query, DataStream<Event> events) {
    return switch (query) {
      case "q0" -> BidQueries.q0(events);
      case "q1" -> BidQueries.q1(events);
      case "q2" -> BidQueries.q2(events);
      case "q3" -> JoinQueries.q3(events);
      case "q4" -> WinnerQueries.q4(events);
      case "q5" -> WindowQueries.q5(events);
      case "q6" -> WinnerQueries.q6(events);
      case "q7" -> WindowQueries.q7(events);
      case "q8" -> WindowQueries.q8(events);
      case "q9" -> WinnerQueries.q9(events);
      case "q10" -> BidQueries.q10(events);
      case "q11" -> WindowQueries.q11(events);
      case "q12" -> WindowQueries.q12(events);
      case "q13" -> BidQueries.q13(events);
      case "q14" -> BidQueries.q14(events);
      case "q15" -> StatisticsQueries.q15(events);
      case "q16" -> StatisticsQueries.q16(events);
      case "q17" -> StatisticsQueries.q17(events);
      case "q18" -> RankQueries.q18(events);
      case "q19" -> RankQueries.q19(events);
      case "q20" -> JoinQueries.q20(events);
      case "q21" -> BidQueries.q21(events);
      case "q22" -> BidQueries.q22(events);
      case "q23" -> JoinQueries.q23(events);
      default -> throw new IllegalArgumentException("there is no query " + query);
    };
  }
}
