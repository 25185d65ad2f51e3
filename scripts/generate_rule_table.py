"""Print `docs/spec/rules.md`, from the catalogue of rules and the cases that name them."""

from itertools import groupby

from syncproof_conformance.cases import case_files
from syncproof_model.documents import Case, read
from syncproof_model.rules import PLAN_RULES, RULES, Rule

HEAD = """\
# Rules

A rule's name is `group.detail`, and is stable. [Semantics](semantics.md), [Frames](frames.md) and
[Receipts](receipts.md) define the terms. The verdicts of the cases are model-labelled from the Vulkan specification.
`scripts/generate_rule_table.py` writes this page.
"""

OF_RECORDINGS = """\
## Recordings

A [recording](recordings.md) is held to the rules above on memory, layouts, owners and barriers, and to these.
`tests/recordings/` has their right and wrong cases. The group `use` applies [with a graph](declared.md).
"""


def generate() -> str:
    cases = {path.name: read(path, Case) for path in case_files()}

    def links(rule: str, *, right: bool) -> str:
        names = [name for name, case in cases.items() if rule in case.rules and (case.expect == "ok") == right]
        return ", ".join(f"[{cases[n].name}](../../conformance/syncproof_conformance/cases/{n})" for n in names)

    lines = [HEAD]
    for group, rules in groupby(map(RULES.__getitem__, PLAN_RULES), key=lambda rule: rule.name.partition(".")[0]):
        lines += [f"## {group}\n", "| Rule | Requirement | Anchor | Passes | Fails |", "| --- " * 5 + "|"]
        for rule in rules:
            cells = *describe(rule), *(links(rule.name, right=r) for r in (True, False))
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    lines += [OF_RECORDINGS, "| Rule | Requirement | Anchor |", "| --- " * 3 + "|"]
    lines += [f"| {' | '.join(describe(rule))} |" for name, rule in RULES.items() if name not in PLAN_RULES]
    return "\n".join(lines) + "\n"


def describe(rule: Rule) -> tuple[str, str, str]:
    return f"`{rule.name}`", rule.sentence + " *(A strict reading.)*" * rule.strict_reading, f"`{rule.anchor}`"


if __name__ == "__main__":
    print(generate(), end="")
