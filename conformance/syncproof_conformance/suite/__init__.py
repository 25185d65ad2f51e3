"""The conformance suite.

catalogue     the tests: each is a name and some trials
pairs         the graphs of the complete enumeration
judges        how a trial is judged where the fuzzer has no target for it
runner        runs one test: waives, shrinks and saves what fails
report        the results, and whether the run as a whole passes
text, junit   the report for people, and for CI servers
"""
