"""What steps 1 and 3 could do without. Each module saves time or commands, behind a question with a plain answer.

| module | question | a plain compiler would |
| --- | --- | --- |
| `layouts` | Which layout should this use find its image in? | say `GENERAL` |
| `chains` | Do earlier barriers already give this dependency? | say no |
| `elision` | Which of these waits are needed? | say all |
| `early_waits` | Which later signal could this wait be for? | say none |
| `few_edges` | How are these dependencies stored? | add an edge for each |
| `pools` | Which resources can be planned as one? | say none |
| `regions` | Which regions cover these cells? | work it out each time |

`limits` has the numbers at which they set in.
"""
