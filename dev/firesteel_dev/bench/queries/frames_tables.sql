-- Tables for group-bys and joins, in DuckDB's SQL. The variable n is the rows of the largest.

-- macros: Numbers that depend only on a row and a salt
CREATE MACRO pick(i, salt, n) AS CAST(hash(i * 64 + salt) % CAST(greatest(n, 1) AS UBIGINT) AS BIGINT);
CREATE MACRO chance(i, salt) AS pick(i, salt, 1000000007) / 1000000007;
CREATE MACRO label(number) AS printf('id%010d', number);
CREATE MACRO lookup(size) AS TABLE
    SELECT key, label(key) AS name, round(chance(key, 40) * 100, 4) AS weight
    FROM (SELECT range * 15485863 % greatest(size, 1) + size // 10 AS key FROM range(size));

-- facts: Keys with 100 values, with one for 100 rows, and with one for each row
SELECT printf('id%03d', pick(i, 1, 100)) AS s1, printf('id%03d', pick(i, 2, 100)) AS s2,
    label(pick(i, 3, n // 100)) AS s3, CAST(pick(i, 4, 100) AS INT) AS k1,
    CAST(pick(i, 5, 100) AS INT) AS k2, CAST(pick(i, 6, n // 100) AS INT) AS k3,
    i * 32452843 % n AS key, label(i * 32452843 % n) AS name, CAST(1 + pick(i, 7, 5) AS INT) AS v1,
    CAST(1 + pick(i, 8, 15) AS INT) AS v2, round(chance(i, 9) * 100, 6) AS v3
FROM (SELECT range AS i, getvariable('n') AS n FROM range(getvariable('n')))

-- tiny: In each of these, nine keys in ten have facts
FROM lookup(100)

-- medium:
FROM lookup(getvariable('n') // 100)

-- large:
FROM lookup(getvariable('n'))
