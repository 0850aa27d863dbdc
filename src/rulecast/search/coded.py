"""A condition as the search holds it: seven integers, indexed by the names below.

It holds for a FEATURE's codes up to CUT and for its MEMBERS or, if NEGATED, for all others. On a
feature of many categories, the codes are the levels of the search's ranking.
"""

from rulecast.rules.conditions import MOST_MEMBERS

LONGEST_RULE = 32
FEATURE, CUT, NEGATED, MEMBERS = range(4)
FIELDS = MEMBERS + MOST_MEMBERS
