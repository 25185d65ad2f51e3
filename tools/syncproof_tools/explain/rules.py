"""What a rule means."""

from syncproof_conformance.cases import load_cases
from syncproof_model.documents import InvalidInput
from syncproof_model.rules import RULES, Rule
from syncproof_model.tables.names import UnknownName

_SPECIFICATION = "https://registry.khronos.org/vulkan/specs/latest/html/vkspec.html"
_MOST_EXAMPLES = 2


def rules_named(name: str) -> list[Rule]:
    """One rule, with or without its group, or all of a group. A finding's name begins with its rule's."""
    name = name.partition(":")[0]
    found = [rule for rule in RULES.values() if name in (rule.name, rule.name.partition(".")[0])]
    return found or [rule for rule in RULES.values() if name == rule.name.partition(".")[2]]


def list_rules(rules: list[Rule]) -> list[str]:
    width = max(len(rule.name) for rule in rules)
    return [f"{rule.name:{width}}  {rule.sentence}" for rule in rules]


def explain_rule(name: str) -> list[str]:
    rules = rules_named(name)
    if not rules:
        raise InvalidInput(f"{UnknownName('rule', name, RULES)} (`syncproof explain` lists the rules)")
    if len(rules) > 1:
        return list_rules(rules)
    rule = rules[0]
    lines = [rule.name, f"  {rule.sentence}", f"  Specification: {_SPECIFICATION}#{rule.anchor}"]
    if rule.strict_reading:
        lines.append(
            "  The specification is unclear here. This is the stricter reading; `check --waivers` takes the other."
        )
    cases = [case for case in load_cases() if rule.name in case.rules]
    for title, right in (("Breaks it", False), ("Keeps it", True)):
        for case in [case for case in cases if (case.expect == "ok") == right][:_MOST_EXAMPLES]:
            lines += ["", f"  {title}: {case.name}", f"    {case.why}"]
    return lines
