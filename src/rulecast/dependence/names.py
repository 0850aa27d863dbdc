"""What a column's name says of it. The patterns are on its `words_of`."""

import re
from functools import lru_cache

KEPT_NAMES = 4096  # Each check asks again about every column.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_WHO = (
    "account|acct|applicant|borrower|card ?holder|child|client|cust|customer|employee|household"
    "|individual|member|participant|patient|person|policy ?holder|respondent|student|subj|subject"
    "|user"
)
_OWNED = "card|case|claim|contract|encounter|loan|policy|session"  # Alone, these may name a kind.
_KEY = "id|key|no|nr|num|number|ref|hash"
# New rows bring new people, however many rows each has. A shop's or a product's ID comes again,
# so it is a feature unless it has so many values that it looks like an ID anyway.
PERSON = re.compile(
    rf"({_WHO})( ?({_KEY}|code|name))?|({_OWNED}) ?({_KEY})|id( ({_WHO}))?|(p|pat|hh|u|c) ?id"
    r"|mrn|ssn|iban|msisdn|e ?mail( address)?|phone( number)?"
)
CODE = re.compile(r"(\w+ )*((zip|post|postal)? ?code|zip( ?\d)?|postal|plz|fips|mcc|naics|sic)")

BIRTH = re.compile(r"birth|\b(born|dob|yob|bday|geb\w*|naissance|nacimiento)\b")
# Dates that describe whoever the row is about, and not the row.
TRAIT = re.compile(
    r"\b(since|first|last|prev\w*|earliest|open\w*|join\w*|hire\w*|sign ?up|signed|regist\w*"
    r"|found\w*|built|expir\w*|due|matur\w*|end|until|death)\b"
)
EVENT = re.compile(
    r"date|time|\b(on|at|dt|ts|ds|when|day|week|month|quarter|year|period|datum|fecha"
    r"|applied|created|issued)\b"
)
STAMP = re.compile(r"(\w+ )*(date|datetime|time ?stamp|unix ?time)")
_OF_A_ROW = "fiscal|calendar|survey|report|reporting|sale|issue|order|application|origination"
_COUNT = "no|num|number|index|idx|id"
CALENDAR = re.compile(
    rf"(({_OF_A_ROW}) )?(day|wave|time|t|step|vintage)( ({_COUNT}))?"
    rf"|(\w+ )?(year|yr|quarter|qtr|month|week|period|dt|ts|year ?month|yyyymm(dd)?)( ({_COUNT}))?"
)
# Counts of periods that do not start again, as the month of the year does.
COUNTER = re.compile(
    rf"(({_OF_A_ROW}|time) )?period( ({_COUNT}))?|({_OF_A_ROW}) (year|yr)|time ?step"
    r"|(time|day|week|month|quarter) (index|idx)"
)


@lru_cache(KEPT_NAMES)
def words_of(name: str) -> str:
    """`customerID`, `Customer.Id` and `customer_id` are all "customer id"."""
    return " ".join(_WORD.findall(name)).lower()


@lru_cache(KEPT_NAMES)
def names_a_code(name: str) -> bool:
    return bool(CODE.fullmatch(words_of(name)))


@lru_cache(KEPT_NAMES)
def names_a_time(name: str) -> bool:
    words = words_of(name)
    return bool(EVENT.search(words) or CALENDAR.fullmatch(words) or COUNTER.fullmatch(words))


def may_tell(name: str) -> bool:
    """Whether a column of this name may be an ID or a time."""
    words = words_of(name)
    return bool(PERSON.fullmatch(words)) or words.endswith(" id") or names_a_time(name)
