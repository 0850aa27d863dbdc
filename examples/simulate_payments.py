"""Writes payments.csv.gz: simulated card payments, whose frauds change their ways in July 2024."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 36_000
MERCHANTS = {
    "grocery": 0.34,
    "fuel": 0.15,
    "restaurant": 0.2,
    "clothing": 0.12,
    "travel": 0.06,
    "electronics": 0.08,
    "gift_cards": 0.05,
}

draw = np.random.default_rng(0)
table = pd.DataFrame(
    {
        "date": np.sort(draw.choice(pd.date_range("2023-07-01", "2024-12-31"), ROWS)),
        "hour": draw.normal(14, 5.5, ROWS).astype(int) % 24,
        "amount": np.ceil(draw.lognormal(3.7, 1.2, ROWS)).astype(int),
        "merchant": draw.choice(list(MERCHANTS), ROWS, p=list(MERCHANTS.values())),
        "channel": draw.choice(["chip", "online", "wallet"], ROWS, p=[0.5, 0.35, 0.15]),
        "abroad": draw.choice(["no", "yes"], ROWS, p=[0.92, 0.08]),
        "card_age_months": draw.geometric(1 / 30, ROWS) - 1,
        "payments_last_hour": draw.geometric(0.62, ROWS) - 1,
    }
)
# Each kind of fraud, with its chance among the payments that fit it.
FRAUDS = {
    "abroad == 'yes' and amount > 200": 0.45,
    "payments_last_hour >= 5": 0.3,
    "merchant == 'electronics' and card_age_months < 6": 0.45,
    "merchant == 'gift_cards' and channel == 'online' and date < '2024-07-01'": 0.5,
    "channel == 'wallet' and hour < 7 and date >= '2024-07-01'": 0.55,
}
chances = [0.005, *(chance * table.eval(fits) for fits, chance in FRAUDS.items())]
honest = np.prod(np.broadcast_arrays(*(1 - chance for chance in chances)), axis=0)
table["outcome"] = np.where(draw.random(ROWS) < honest, "genuine", "fraud")
table.to_csv(
    Path(__file__).with_name("payments.csv.gz"),
    index=False,
    compression={"method": "gzip", "mtime": 0},
)
