"""Reading Spark's JVM objects through Py4J."""

import json
from typing import Any, TypeAlias

from firesteel_dev.spark.answers import Answer

JavaObject: TypeAlias = Any


def items(sequence: JavaObject) -> list[JavaObject]:
    """The elements of a Scala `Seq`."""
    return [sequence.apply(index) for index in range(sequence.size())]


def read_answer(jvm: JavaObject, df: JavaObject, rows: JavaObject) -> Answer:
    """Fetches the rows collected from `df` as one JSON string, since each Py4J call is slow."""
    fields = list(df.schema().fields())
    # Columns are renamed because a result may repeat a name.
    aliases = [f"c{index}" for index in range(len(fields))]
    casts = ", ".join(f"string({alias})" for alias in aliases)
    # The optimizer folds a projection of local rows, so no engine has a part in this.
    lines = (
        df.sparkSession()
        .createDataFrame(rows, df.schema())
        .toDF(jvm.PythonUtils.toSeq(aliases))
        .selectExpr(jvm.PythonUtils.toSeq([f"to_json(array({casts}))"]))
    )
    strings = getattr(lines, "as")(jvm.Encoders.STRING()).collectAsList()
    return Answer(
        names=[field.name() for field in fields],
        types=[field.dataType().catalogString() for field in fields],
        rows=json.loads(f"[{jvm.String.join(',', strings)}]"),
    )
