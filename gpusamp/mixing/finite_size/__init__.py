"""The finite-size test of rapid mixing. docs/finite-size.md has the argument.

`rule.py` is the dynamics and `cone.py` its light cone. `pilot.py` measures, `design.py` fixes the test, and
`trials.py` runs it. `checker.py` redoes the arithmetic of a certificate, and shares no code with the rest.
"""
