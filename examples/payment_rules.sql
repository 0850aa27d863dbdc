-- Review a payment if any of these holds
abroad = 'yes' AND amount > 200
payments_last_hour >= 5
amount > 800
