"""The theorems that a proof may cite, and the ranking of those that suit a subgoal."""
