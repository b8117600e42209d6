"""Asks Spark which rows of a query tie under its ORDER BY.

Sort keys need not be among the result's columns, so the query runs again with its keys appended
and its LIMIT raised until the tie that the LIMIT cuts has ended.
"""

from firesteel_dev.spark.answers import Answer, Row, same_row
from firesteel_dev.spark.jvm import JavaObject, items, read_answer

LIMIT_GROWTH = 16


def tie_groups(jvm: JavaObject, query: JavaObject, expected: Answer) -> list[list[Row]]:
    plan = query.queryExecution().analyzed()
    has_ctes = plan.nodeName() == "WithCTE"
    body = plan.plan() if has_ctes else plan
    limited = body.nodeName() == "GlobalLimit"
    if limited:
        body = body.child().child()
    sort = _final_sort(body)
    if sort is None and not limited:
        return [expected.rows]

    source = body if sort is None else sort
    keys = [] if sort is None else [order.child() for order in items(sort.order())]
    classic = jvm.org.apache.spark.sql.classic
    columns = [classic.ExpressionUtils.column(each) for each in items(plan.output()) + keys]
    keyed = classic.Dataset.ofRows(
        query.sparkSession(), plan.withNewPlan(source) if has_ctes else source
    ).select(jvm.PythonUtils.toSeq(columns))

    kept = len(expected.rows)
    limit = kept + 1
    while True:
        limit *= LIMIT_GROWTH
        df = keyed.limit(limit) if limited else keyed
        ranked = read_answer(jvm, df, df.collectAsList())
        groups = _groups_reaching(kept, ranked, len(expected.types))
        if len(ranked.rows) < limit or sum(map(len, groups)) < limit:
            return groups


def _final_sort(body: JavaObject) -> JavaObject | None:
    """The ORDER BY, which lies under projections that drop the columns added for its keys."""
    node = body
    while node.nodeName() == "Project":
        node = node.child()
    ordered = node.nodeName() == "Sort" and body.outputSet().subsetOf(node.outputSet())
    return node if ordered else None


def _groups_reaching(count: int, ranked: Answer, width: int) -> list[list[Row]]:
    """The runs of equal keys that begin in the first `count` rows. Keys start at column `width`."""
    groups: list[list[Row]] = []
    key: Row = []
    for position, row in enumerate(ranked.rows):
        if not groups or not same_row(key, row[width:], ranked.types[width:]):
            if position >= count:
                break
            groups.append([])
            key = row[width:]
        groups[-1].append(row[:width])
    return groups
