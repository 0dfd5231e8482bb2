"""Making and auditing question sets and corpora."""
