CREATE TABLE wide_json USING json AS SELECT * FROM VALUES (2, cast(1.5 AS DECIMAL(30, 2))), (5, 100.25), (0, 0) AS t(x, w);
CREATE TABLE wide_csv USING csv AS SELECT * FROM wide_json;

-- case: wide-decimal-in-json
SELECT * FROM wide_json WHERE w > 1.5 AND 10 div x > 0;

-- case: wide-decimals-listed-in-csv
SELECT * FROM wide_csv WHERE w IN (1.5, 100.25, NULL) AND 10 div x > 0;

-- Spark's JSON reader tests only the fields that a record has, so the first record reaches the division.
CREATE TABLE absent USING json AS SELECT /*+ COALESCE(1) */ * FROM VALUES (0, NULL), (2, 9) AS t(x, a);

-- case: absent-json-field
-- raises with ansi=true: DIVIDE_BY_ZERO
SELECT * FROM absent WHERE 10 div x > 1 AND a > 5;
