"""A condition as the search holds it: seven integers, indexed by the names below.

It holds for a FEATURE's codes up to CUT and for its MEMBERS or, if NEGATED, for all others.
"""

LONGEST_RULE = 32
MOST_MEMBERS = 4  # Categories in one condition.
FEATURE, CUT, NEGATED, MEMBERS = range(4)
FIELDS = MEMBERS + MOST_MEMBERS
