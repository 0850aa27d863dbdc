-- Decline an application if any of these holds
records = 'yes' AND seniority < 2
amount / price > 0.95 AND home = 'rent'
age < 21
