"""The `quantsight` command: argument handling and printing only."""
