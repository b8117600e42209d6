"""The table and the expressions that `dev/bench expressions` times."""

from dataclasses import dataclass

TABLE = "items"

COLUMNS = {
    "k": "int(id % 1000)",
    "i": "if(id % 17 = 0, null, pmod(hash(id), 100000))",
    "l": "xxhash64(id) div 1000000",
    "x": "pmod(hash(id, 1), 10000000) / 1000 + 1",
    "price": "cast(pmod(hash(id, 2), 10000000) / 100 as decimal(12, 2))",
    "d": "date_add(date'1995-01-01', pmod(hash(id, 3), 12000))",
    "t": "timestamp_micros(1500000000000000 + pmod(xxhash64(id, 4), 300000000000000))",
    "s": "concat('Item ', pmod(hash(id, 5), 1000000), ' of lot ', hex(hash(id, 6)), ', café')",
    "digits": "string(hash(id, 7))",
    "stamp": "string(timestamp_seconds(1500000000 + pmod(hash(id, 8), 300000000)))",
    "doc": "to_json(named_struct('id', id, 'tags', array('a', 'b'), 'name', hex(hash(id, 9))))",
    "a": "transform(sequence(0, int(id % 8)), n -> pmod(hash(id, n), 20))",
    "m": "map('k' || id % 3, id, 'other', 1)",
}

# A checksum makes each engine compute every value, and shows whether they agree.
HASHED = f"SELECT sum(hash({{}})) FROM {TABLE}"
SUMMED = f"SELECT sum(abs({{}})) FROM {TABLE}"
GROUPED = f"SELECT sum(abs(double(v))) FROM (SELECT {{}} AS v FROM {TABLE} GROUP BY k)"


@dataclass(frozen=True)
class Family:
    query: str
    expressions: list[str]


FAMILIES = {
    "columns": Family(HASHED, ["i", "t", "s", "a"]),
    "arithmetic": Family(
        HASHED,
        [
            "i * 3 + l % 7",
            "price * price / 3",
            "round(x, 2)",
            "bround(price, 1)",
            "greatest(i, k, 500)",
            "CASE WHEN i < 100 THEN l WHEN x > 50 THEN k END",
        ],
    ),
    "maths": Family(
        SUMMED, ["sqrt(x)", "cbrt(x)", "ln(x)", "exp(x / 1000)", "pow(x, 1.5)", "sin(x)", "tan(x)"]
    ),
    "dates": Family(
        HASHED,
        [
            "year(d)",
            "add_months(d, k)",
            "hour(t)",
            "date_trunc('day', t)",
            "t + INTERVAL 1 MONTH",
            "months_between(t, d)",
            "from_utc_timestamp(t, 'Europe/Berlin')",
            "date_format(t, 'yyyy-MM-dd HH:mm')",
            "to_timestamp(stamp, 'yyyy-MM-dd HH:mm:ss')",
        ],
    ),
    "casts": Family(
        HASHED,
        [
            "string(l)",
            "string(x)",
            "string(t)",
            "int(digits)",
            "double(digits)",
            "timestamp(stamp)",
            "cast(x AS decimal(12, 2))",
        ],
    ),
    "strings": Family(
        HASHED,
        [
            "upper(s)",
            "length(s)",
            "substring(s, 6, 10)",
            "concat_ws('-', s, digits)",
            "replace(s, 'lot', 'batch')",
            "lpad(digits, 12, '0')",
            "split_part(s, ' ', 2)",
        ],
    ),
    "patterns": Family(
        HASHED,
        [
            "s LIKE '%lot A%'",
            "s RLIKE '[0-9]{6} of'",
            "regexp_extract(s, 'lot ([0-9A-F]+)')",
            "regexp_replace(s, '[0-9]+', '#')",
            "split(s, ' ')",
        ],
    ),
    "json": Family(
        HASHED,
        [
            "get_json_object(doc, '$.name')",
            "from_json(doc, 'id bigint, tags array<string>')",
            "to_json(struct(i, s))",
        ],
    ),
    "hashes": Family(HASHED, ["xxhash64(s, l)", "md5(s)", "sha2(s, 256)", "crc32(s)"]),
    "collections": Family(
        HASHED,
        [
            "array_contains(a, k % 20)",
            "sort_array(a)",
            "array_distinct(a)",
            "array_intersect(a, array(1, 2, 3))",
            "slice(a, 2, 3)",
            "m['k1']",
            "map_values(map_concat(m, map('new', l)))",
        ],
    ),
    "lambdas": Family(
        HASHED,
        [
            "transform(a, n -> n * k)",
            "filter(a, n -> n > 10)",
            "exists(a, n -> n = k)",
            "aggregate(a, 0, (total, n) -> total + n)",
        ],
    ),
    "aggregates": Family(
        GROUPED,
        [
            "stddev(x)",
            "corr(x, x + i)",
            "length(max_by(s, l))",
            "size(collect_list(s))",
            "size(collect_set(i))",
            "percentile(i, 0.9)",
            "percentile_approx(x, 0.9)",
            "approx_count_distinct(s)",
        ],
    ),
}
