"""The z3 engine: it asks the solver for an execution that Vulkan allows and that breaks a rule (docs/z3.md).

| Read | For |
| --- | --- |
| `logic`, `definitions`, `cell_state` | Formulas, and Vulkan's rules as formulas. The theorems are about these. |
| `events`, `cells` | A trace, taken apart into what happens and what it touches |
| `moments`, `caches` | What may have happened, and what has been made available and visible, at one moment |
| `pairs`, `hazards`, `marks`, `histories` | A formula for each fault that the trace may have |
| `faults`, `problem`, `engine` | Asking z3 which of them can hold |
| `wording`, `plan_words`, `solver`, `process` | Words for the answers, and the conversation with z3 |
"""

from .engine import DEFAULT_TIMEOUT, check, is_right, to_smtlib

__all__ = ["DEFAULT_TIMEOUT", "check", "is_right", "to_smtlib"]
