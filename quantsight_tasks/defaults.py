"""Holds the defaults and limits that `--help` shows, so that it need import nothing slow."""

from datetime import date
from typing import Literal

DEFAULT_SET = "world-2025"
DEFAULT_CONFIDENCE = 0.9
BASELINE = "quantsight/baseline"
# The baseline's method was chosen on data up to this day.
BASELINE_KNOWLEDGE_CUTOFF = date(2025, 8, 31)
LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
CHUNK_TOKENS = 512
MAX_RESULTS = 10
MAX_LAG_DAYS = 36_500

# The last leaves a model's reasoning effort to its provider.
Effort = Literal["minimal", "low", "medium", "high", "xhigh", "default"]
DEFAULT_EFFORT: Effort = "high"
