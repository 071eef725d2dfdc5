"""From an estimate to a verdict: uncertainty, controls, the rule and findings."""
