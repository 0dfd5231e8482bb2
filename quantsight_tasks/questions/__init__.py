"""The Question record, and loading question files and bundled sets."""
