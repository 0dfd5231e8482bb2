"""Does the work of the commands that write logs: `sweep`, `resolve` and `score`."""
