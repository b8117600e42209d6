-- Row by row, no sum overflows. The total of the finest groups does, after its second group.
CREATE TABLE swings USING parquet AS SELECT /*+ COALESCE(1) */ k, v, cast(v AS DECIMAL(19, 0)) * 10000000000000000000BD AS wide
  FROM VALUES ('a', 1L), ('b', 1L), ('c', -9000000000000000000L), ('a', 9000000000000000000L), ('b', 9000000000000000000L) AS t(k, v);

-- case: rollup-of-sums-that-swing
SELECT k, sum(v), try_sum(v) FROM swings GROUP BY ROLLUP(k);

-- case: cube-of-wide-decimals-that-swing
SELECT k, sum(wide), try_sum(wide) FROM swings GROUP BY CUBE(k);

-- Added row by row, the ones are lost beside the large value.
-- case: rollup-of-doubles-that-swing
SELECT k, sum(d) FROM (SELECT k, if(v = 1, 1D, if(k = 'b', 0D, v / 1D)) AS d FROM swings) GROUP BY ROLLUP(k);

-- The group that overflows has no match, but Spark sums it all the same.
CREATE TABLE vast USING parquet AS SELECT /*+ COALESCE(1) */ id % 2 AS k, if(id % 2 = 0, 99999999999999999999999999999999999999BD, 1) AS v FROM range(4);
CREATE TABLE wanted USING parquet AS SELECT id AS k, id AS tag FROM range(1, 3);
SET spark.firesteel.keyFilter.minScanSize=1;

-- case: sum-of-38-digits-below-a-join
-- raises with ansi=true: ARITHMETIC_OVERFLOW
SELECT /*+ MERGE(w) */ * FROM (SELECT k, sum(v) FROM vast GROUP BY k) JOIN (SELECT * FROM wanted WHERE tag = 1) w USING (k);

-- Since Spark 4.2, a filter computes a repeated part for each row that reaches the first term that has it.
CREATE TABLE numerals USING parquet AS SELECT * FROM VALUES (0, 'x'), (1, '5'), (2, '50') AS t(k, raw);

-- case: repeated-part-of-a-filter-behind-a-guard
SELECT * FROM numerals WHERE k > 0 AND int(raw) + k > 1 AND (int(raw) + k) * 2 < 20;
