"""Other values for the parameters of the TPC-H queries, from the specification's ranges."""

import random
import re

NATIONS_BY_REGION = {
    "AFRICA": ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"],
    "ASIA": ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"],
    "MIDDLE EAST": ["EGYPT", "IRAN", "IRAQ", "JORDAN"],
}
NATIONS = [nation for nations in NATIONS_BY_REGION.values() for nation in nations]
COLOURS = ["almond", "blue", "coral", "ivory", "lemon", "navy", "plum", "wheat"]


def substitute(queries: dict[str, str], seed: int) -> dict[str, str]:
    replacements = _draw(random.Random(seed))
    return {name: _replace(sql, replacements[name]) for name, sql in queries.items()}


def _replace(sql: str, values: dict[str, str]) -> str:
    missing = [default for default in values if default not in sql]
    if missing:
        raise ValueError(f"the query has no {missing}:\n{sql}")
    # In one pass, so that a new value is never taken for another parameter's default.
    return re.sub("|".join(map(re.escape, values)), lambda found: values[found[0]], sql)


def _draw(rng: random.Random) -> dict[str, dict[str, str]]:
    """For each query, the text of each default value and what takes its place."""
    pick, between = rng.choice, rng.randint

    def year() -> str:
        return f"{pick([1993, 1995, 1996, 1997])}-01-01"

    def month(first_year: int, last_year: int) -> str:
        return f"{between(first_year, last_year)}-{pick([2, 3, 4, 5, 6, 8]):02}-01"

    def brand() -> str:
        return f"Brand#{between(1, 5)}{between(1, 5)}"

    def kind() -> str:
        return f"{pick(['STANDARD', 'SMALL', 'LARGE'])} {pick(['BURNISHED', 'PLATED', 'BRUSHED'])}"

    def metal() -> str:
        return pick(["TIN", "NICKEL", "STEEL", "COPPER"])

    def quantity(default: int, low: int, high: int) -> dict[str, str]:
        value = between(low, high)
        return {f">= {default} and": f">= {value} and", f"<= {default} + 10": f"<= {value} + 10"}

    region = pick(list(NATIONS_BY_REGION))
    return {
        "q1": {"'90'": f"'{between(60, 89)}'"},
        "q2": {"= 15": f"= {between(1, 50)}", "BRASS": metal(), "EUROPE": region},
        "q3": {
            "BUILDING": pick(["AUTOMOBILE", "FURNITURE", "HOUSEHOLD", "MACHINERY"]),
            "1995-03-15": f"1995-03-{between(1, 31):02}",
        },
        "q4": {"1993-07-01": month(1993, 1997)},
        "q5": {"ASIA": pick(["AFRICA", "AMERICA", "EUROPE"]), "1994-01-01": year()},
        "q6": {"1994-01-01": year(), ".06": f".0{between(2, 9)}", "< 24": "< 25"},
        "q7": dict(zip(["FRANCE", "GERMANY"], rng.sample(NATIONS, 2), strict=True)),
        "q8": {
            "BRAZIL": pick(NATIONS_BY_REGION[region]),
            "AMERICA": region,
            "ECONOMY ANODIZED STEEL": f"{kind()} {metal()}",
        },
        "q9": {"green": pick(COLOURS)},
        "q10": {"1993-10-01": month(1993, 1994)},
        "q11": {"GERMANY": pick(NATIONS), "0.0001000000": "0.0020000000"},
        "q12": {
            "'MAIL', 'SHIP'": str(rng.sample(["AIR", "FOB", "RAIL", "REG AIR", "TRUCK"], 2))[1:-1],
            "1994-01-01": year(),
        },
        "q13": {
            "special": pick(["pending", "unusual", "express"]),
            "requests": pick(["packages", "accounts", "deposits"]),
        },
        "q14": {"1995-09-01": month(1993, 1997)},
        "q15": {"1996-01-01": month(1993, 1997)},
        "q16": {
            "Brand#45": brand(),
            "MEDIUM POLISHED": kind(),
            "(49, 14, 23, 45, 19, 3, 36, 9)": str(tuple(rng.sample(range(1, 51), 8))),
        },
        "q17": {
            "Brand#23": brand(),
            "MED BOX": f"{pick(['SM', 'LG', 'JUMBO'])} {pick(['CASE', 'BAG', 'JAR', 'DRUM'])}",
        },
        # Below the specification's 312 to 315, which select no order at a small scale.
        "q18": {"> 300": f"> {between(250, 280)}"},
        "q19": {"Brand#12": brand(), "Brand#23": brand(), "Brand#34": brand()}
        | quantity(1, 1, 10)
        | quantity(10, 10, 20)
        | quantity(20, 20, 30),
        "q20": {"forest": pick(COLOURS), "1994-01-01": year(), "CANADA": pick(NATIONS)},
        "q21": {"SAUDI ARABIA": pick(NATIONS)},
        "q22": {
            "('13', '31', '23', '29', '30', '18', '17')": str(
                tuple(map(str, rng.sample(range(10, 35), 7)))
            )
        },
    }
