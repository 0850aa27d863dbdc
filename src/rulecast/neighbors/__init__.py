from rulecast.neighbors.cross_validation import complete_cv, learning_curve
