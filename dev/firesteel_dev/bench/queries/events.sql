-- Queries over web events. Spark and DuckDB both run these texts.

-- q1: A filtered count
SELECT count(*) FROM events WHERE campaign <> 0

-- q2: Totals
SELECT sum(campaign), count(*), avg(width), min(day), max(day) FROM events

-- q3: Distinct integers
SELECT count(DISTINCT visitor) FROM events

-- q4: Distinct strings, mostly empty
SELECT count(DISTINCT phrase) FROM events

-- q5: Distinct integers in groups
SELECT region, count(DISTINCT visitor) AS n FROM events GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10

-- q6: A distinct count beside other aggregates
SELECT device, sum(campaign), avg(width), count(DISTINCT visitor) AS n
FROM events GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10

-- q7: Top phrases
SELECT phrase, count(*) AS n FROM events WHERE phrase <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10

-- q8: Top of an integer and a string
SELECT visitor, phrase, count(*) AS n FROM events GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10

-- q9: Top of millions of long strings
SELECT url, count(*) AS n FROM events GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10

-- q10: One group per row
SELECT id, address, count(*) AS n, avg(width) FROM events GROUP BY 1, 2 ORDER BY n DESC, 1 LIMIT 10

-- q11: LIKE
SELECT count(*) FROM events WHERE url LIKE '%/garden/%'

-- q12: LIKE in another script, and least strings
SELECT phrase, min(url), min(title), count(*) AS n FROM events
WHERE title LIKE '%погода%' AND url NOT LIKE '%www.%' AND phrase <> ''
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10

-- q13: Whole first rows
SELECT * FROM events WHERE url LIKE '%recipe%' ORDER BY seen, id LIMIT 10

-- q14: First strings
SELECT phrase FROM events WHERE phrase <> '' ORDER BY phrase LIMIT 10

-- q15: Lengths of strings
SELECT counter, avg(length(url)) AS mean, count(*) FROM events
GROUP BY 1 HAVING count(*) > 1000 ORDER BY mean DESC, 1 LIMIT 25

-- q16: A regular expression as a key
SELECT regexp_extract(referrer, '^https?://(?:www[.])?([^/]+)/.*$', 1) AS host, count(*) AS n
FROM events WHERE referrer <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 25

-- q17: Many sums
SELECT
    sum(width + 1), sum(width + 2), sum(width + 3), sum(width + 4), sum(width + 5),
    sum(width + 6), sum(width + 7), sum(width + 8), sum(width + 9), sum(width + 10),
    sum(width + 11), sum(width + 12), sum(width + 13), sum(width + 14), sum(width + 15),
    sum(width + 16), sum(width + 17), sum(width + 18), sum(width + 19), sum(width + 20),
    sum(width + 21), sum(width + 22), sum(width + 23), sum(width + 24), sum(width + 25),
    sum(width + 26), sum(width + 27), sum(width + 28), sum(width + 29), sum(width + 30),
    sum(width + 31), sum(width + 32), sum(width + 33), sum(width + 34), sum(width + 35),
    sum(width + 36), sum(width + 37), sum(width + 38), sum(width + 39), sum(width + 40)
FROM events

-- q18: One visitor
SELECT count(*), max(title) FROM events WHERE visitor = (SELECT min(visitor) FROM events)

-- q19: A selective filter and a small group-by
SELECT title, count(*) AS n FROM events
WHERE counter = 62 AND day BETWEEN DATE '2025-03-10' AND DATE '2025-03-12' AND NOT is_reload
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10

-- q20: Minutes
SELECT date_trunc('minute', seen) AS minute, count(*) FROM events
WHERE day = DATE '2025-03-14' GROUP BY 1 ORDER BY 1 LIMIT 10
