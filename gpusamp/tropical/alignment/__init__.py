"""Global alignment of two sequences, at given costs and at all costs.

`recurrence.py` is the definition, over any semiring, and `loops.py` is its compiled (min,+) form.
`aligner.py` runs one or the other exactly, and `family.py` grows the Newton polytope from its answers.
"""
