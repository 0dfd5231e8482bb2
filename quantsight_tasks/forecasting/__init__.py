"""What runs during an eval: prompts, the solver, the search tool and the baseline."""
