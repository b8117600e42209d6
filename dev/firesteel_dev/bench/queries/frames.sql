-- Group-bys and joins of the kind that data frames are used for. Spark and DuckDB both run these texts.

-- q1: 100 groups
SELECT s1, sum(v1) FROM facts GROUP BY 1 ORDER BY 1

-- q2: 10,000 groups
SELECT count(*), max(a) FROM (
    SELECT s1, s2, sum(v1) AS a FROM facts GROUP BY 1, 2)

-- q3: A group for 100 rows, by a short string
SELECT count(*), max(a), max(b) FROM (
    SELECT s3, sum(v1) AS a, avg(v3) AS b FROM facts GROUP BY 1)

-- q4: A group for 100 rows, by an integer
SELECT count(*), max(a), max(b), max(c) FROM (
    SELECT k3, sum(v1) AS a, sum(v2) AS b, sum(v3) AS c FROM facts GROUP BY 1)

-- q5: Medians
SELECT count(*), avg(a), avg(b) FROM (
    SELECT k1, k2, median(v3) AS a, stddev(v3) AS b FROM facts GROUP BY 1, 2)

-- q6: Correlations
SELECT count(*), max(a) FROM (
    SELECT s2, k1, corr(v1, v2) AS a FROM facts GROUP BY 1, 2)

-- q7: The top two of each group
SELECT count(*), sum(v3) FROM (
    SELECT v3, row_number() OVER (PARTITION BY k3 ORDER BY v3 DESC) AS place FROM facts)
WHERE place <= 2

-- q8: Six keys, and about one group per row
SELECT count(*), max(a), max(n) FROM (
    SELECT s1, s2, s3, k1, k2, k3, sum(v3) AS a, count(*) AS n FROM facts GROUP BY 1, 2, 3, 4, 5, 6)

-- q9: A tiny table
SELECT count(*), sum(v3), sum(weight) FROM facts JOIN tiny ON k1 = tiny.key

-- q10: A medium table, by an integer
SELECT count(*), sum(v3), sum(weight) FROM facts LEFT JOIN medium ON k3 = medium.key

-- q11: A medium table, by a short string
SELECT count(*), sum(v3), sum(weight) FROM facts JOIN medium ON s3 = medium.name

-- q12: Equal sides, by an integer
SELECT count(*), sum(v3), sum(weight) FROM facts JOIN large ON facts.key = large.key

-- q13: Equal sides, by a short string
SELECT count(*), sum(v3), sum(weight) FROM facts JOIN large ON facts.name = large.name
