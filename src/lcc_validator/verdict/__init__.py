"""From an estimate to a verdict: statistics, the rule, findings, and what a refinement may change."""
