"""A report for the terminal."""

from firesteel.report.summary import Summary, duration

LABEL_WIDTH = 160


def render(summary: Summary) -> str:
    lines = [f"{summary.application}: {duration(summary.task_seconds)} of task time"]
    lines += filter(None, [summary.warning, *summary.findings])
    for section in summary.sections:
        lines += ["", section.title]
        lines += [
            f"{summary.share(part):5.0%} {duration(part.seconds):>9}  {part.label[:LABEL_WIDTH]}"
            for part in section.parts
        ]
    return "\n".join(map(_printable, lines))


def _printable(line: str) -> str:
    """Replaces control characters, so that a query's text cannot drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)
