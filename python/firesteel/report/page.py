"""A report as one HTML page, which needs nothing else and runs no script."""

from html import escape

from firesteel.report.summary import Part, Section, Summary, duration

STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
p { margin: .3rem 0; overflow-wrap: anywhere; }
.warning { border-left: 4px solid #d97706; padding: .5rem .8rem; background: #d9770622; }
table { width: 100%; border-collapse: collapse; table-layout: fixed; }
td { padding: .3rem .5rem; border-top: 1px solid #8883; vertical-align: top; }
.bar { width: 28%; padding-left: 0; }
.bar svg { display: block; width: 100%; height: 1.4rem; background: #8882; fill: #2f74d0; }
.number { width: 4.2rem; text-align: right; white-space: nowrap; }
.label { overflow-wrap: anywhere; padding-left: 1rem; }
"""


def render(summary: Summary) -> str:
    warning = f'<p class="warning">{escape(summary.warning)}</p>' if summary.warning else ""
    findings = "".join(f"<p>{escape(finding)}</p>" for finding in summary.findings)
    sections = "\n".join(_section(summary, section) for section in summary.sections)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Firesteel report: {escape(summary.application)}</title>
<style>{STYLE}</style>
<h1>{escape(summary.application)}: {duration(summary.task_seconds)} of task time</h1>
{warning}{findings}
{sections}
</html>
"""


def _section(summary: Summary, section: Section) -> str:
    rows = "\n".join(_row(part, summary.share(part)) for part in section.parts)
    return f"<h2>{escape(section.title)}</h2>\n<table>\n{rows}\n</table>"


def _row(part: Part, share: float) -> str:
    bar = f'<svg aria-hidden="true"><rect width="{share:.1%}" height="100%"/></svg>'
    return (
        f'<tr><td class="bar">{bar}</td><td class="number">{share:.0%}</td>'
        f'<td class="number">{duration(part.seconds)}</td>'
        f'<td class="label">{escape(part.label)}</td></tr>'
    )
