"""Declares every column of the results and of the report's tables, with its heading and format.

Code names a column only by its constant here, so that mypy sees a rename. The strings are the
released names in `load_results`, the CSV files and `--json`.
"""

from typing import Literal, NamedTuple

from quantsight_tasks.replies.intervals import LABELS
from quantsight_tasks.replies.intervals import LEVELS as QUANTILE_LEVELS

_Format = Literal["plain", "share", "dollars", "in full", "small"]


class _Column(NamedTuple):
    """Says how a column is shown."""

    heading: str
    format: _Format


DECLARED: dict[str, _Column] = {}


def _column(name: str, heading: str = "", format: _Format = "plain") -> str:
    DECLARED[name] = _Column(heading or name.replace("_", " ").capitalize(), format)
    return name


def low(column: str) -> str:
    """Return the column that holds the lower end of a figure's interval."""
    return f"{column}_low"


def high(column: str) -> str:
    """Return the column that holds the upper end of a figure's interval."""
    return f"{column}_high"


# Questions
SAMPLE_ID = _column("sample_id", "Sample")
TARGET = _column("target")
QUESTION = _column("question")
UNIT = _column("unit")
DOMAIN = _column("domain")
CLUSTER = _column("cluster")
SERIES = _column("series")
KIND = _column("kind")
LOG_FLOOR = _column("log_floor")
CUTOFF = _column("cutoff")
RESOLUTION_DATE = _column("resolution_date")
REFERENCE_LOWER = _column("reference_lower")
REFERENCE_UPPER = _column("reference_upper")

# Forecasts
EPOCH = _column("epoch")
LOWER = _column("lower", format="in full")
UPPER = _column("upper", format="in full")
# The column of each quantile, from `p2_5` to `p97_5`.
AT_LEVEL = {
    level: _column(label.lower().replace(".", "_"), label, format="in full")
    for level, label in zip(QUANTILE_LEVELS, LABELS, strict=True)
}
MADE_ON = _column("made_on")
DAYS_AFTER_CUTOFF = _column("days_after_cutoff")
TIMING = _column("timing")
CONTAMINATION = _column("contamination")
SEARCHES = _column("searches")
ITERATIONS = _column("iterations")
ERRORED = _column("errored")
CUT_OFF = _column("cut_off")
FOUND_LATEST = _column("found_latest", "Found it", "share")
TOKENS = _column("tokens")
INPUT_TOKENS = _column("input_tokens")
OUTPUT_TOKENS = _column("output_tokens")
REASONING_TOKENS = _column("reasoning_tokens")
COST = _column("cost", format="dollars")

# Outcomes, and the scores on them
STATUS = _column("status")
TRUTH = _column("truth", format="in full")
DUE = _column("due")
HELD = _column("held")
VOID_CAUSE = _column("void_cause")
MLIS = _column("mlis", "MLIS")
COVERAGE = _column("coverage", format="share")
ANSWERED = _column("answered", format="share")
REFERENCE_MLIS = _column("reference_mlis", "Reference's MLIS")
SCALED_MLIS = _column("scaled_mlis", "Scaled MLIS")
WIS = _column("wis", "WIS", "small")
REFERENCE_WIS = _column("reference_wis", "Reference's WIS", "small")
SCALED_WIS = _column("scaled_wis", "Scaled WIS", "small")

# How a run was made, and what it is called
RUN = _column("run")
LOG = _column("log")
LOG_PATH = _column("log_path")
CREATED = _column("created")
MODEL = _column("model")
LABEL = _column("label")
TASK = _column("task")
EFFORT = _column("effort")
CONFIDENCE = _column("confidence")
STATE_CONFIDENCE = _column("state_confidence")
QUANTILES = _column("quantiles")
WEB_SEARCH = _column("web_search")
TASK_VERSION = _column("task_version")
PACKAGE_VERSION = _column("package_version")
INSPECT_VERSION = _column("inspect_version")
QUESTIONS_HASH = _column("questions_hash")
INDEX_HASH = _column("index_hash")
QUESTIONS_ARG = _column("questions_arg")
KNOWLEDGE_CUTOFF_ARG = _column("knowledge_cutoff_arg")
DOMAIN_ARG = _column("domain_arg")
CUTOFF_ARG = _column("cutoff_arg")
INDEX_ARG = _column("index_arg")
LIMIT = _column("limit")
ASKED_KEY = _column("asked_key")
STUDY_KEY = _column("study_key")
BOARD_KEY = _column("board_key")
SET = _column("set")
EDITION = _column("edition")
STUDY = _column("study")
BOARD = _column("board")
SETTING = _column("setting")
NAME = _column("name", "Model")
FORECASTER = _column("forecaster")
NOTES = _column("notes")
MAX_ITERATIONS = _column("max_iterations")
OPTIONS = _column("options")
BOARD_WANTED = _column("board_wanted")
ASKED = _column("asked")

# Leaderboards and paired differences
RANK = _column("rank")
BEST_RANK = _column("best_rank", "Could be rank")
WORST_RANK = _column("worst_rank")
QUESTIONS = _column("questions")
CLUSTERS = _column("clusters")
EPOCHS = _column("epochs")
COVERAGE_ANSWERED = _column("coverage_answered", "Coverage, if answered", format="share")
MLIS_ANSWERED = _column("mlis_answered", "MLIS, if answered")
REFERENCE_SKILL = _column("reference_skill", "Skill against the reference", format="share")
BEATS_REFERENCE = _column("beats_reference")
SUSPECTED = _column("suspected")
OTHER = _column("other", "Minus")
MLIS_DIFFERENCE = _column("mlis_difference", "MLIS difference")
SCALED_MLIS_DIFFERENCE = _column("scaled_mlis_difference", "Scaled MLIS difference")
WIS_DIFFERENCE = _column("wis_difference", "WIS difference", "small")
SCALED_WIS_DIFFERENCE = _column("scaled_wis_difference", "Scaled WIS difference", "small")
COVERAGE_DIFFERENCE = _column("coverage_difference", format="share")
ANSWERED_DIFFERENCE = _column("answered_difference", format="share")
APART = _column("apart", "Really apart")
P_VALUE = _column("p_value")

# Open sets
RESOLVED = _column("resolved")
PENDING = _column("pending")
VOID = _column("void")
OVERDUE = _column("overdue")
NEXT_DUE = _column("next_due")
MEDIAN_WIDTH = _column("median_width", "Median log width")
ID = _column("id")
CAUSE = _column("cause")

# Breakdowns
WIDTH = _column("width", "Log width")
SPREAD = _column("spread")
TOO_LOW = _column("too_low")
TOO_HIGH = _column("too_high")
NO_ANSWER = _column("no_answer")
NEEDED_FLOOR = _column("needed_floor", "Scores that needed the floor", format="share")
FLOOR_SHARE_OF_MLIS = _column("floor_share_of_mlis", "Their share of MLIS", format="share")
FACTOR = _column("factor", "Widen by")
COVERAGE_AFTER = _column("coverage_after", format="share")
MLIS_AFTER = _column("mlis_after", "MLIS after")
WIS_AFTER = _column("wis_after", "WIS after", "small")
FIFTH = _column("fifth")
WIDTH_TO_SIZE = _column("width_to_size", "Width ÷ size")
LOG_ERROR = _column("log_error", "Mean log error")
MAGNITUDE = _column("magnitude")
PART = _column("part")
ADDS = _column("adds")
SHARE = _column("share", format="share")
UNIT_SLIP = _column("unit_slip", "Likely unit slip")
DISAGREEMENT = _column("disagreement")
COST_PER_1000 = _column("cost_per_1000", "Dollars per 1,000 questions", format="dollars")
SKILL = _column("skill", format="share")
BASELINE_MLIS = _column("baseline_mlis", "Baseline's MLIS")
BASELINE_WIS = _column("baseline_wis", "Baseline's WIS", "small")
LEVEL = _column("level")
LEVELS = _column("levels")
NESTED = _column("nested", format="share")
PROMPT = _column("prompt")

# Calibration
MISSES_BELOW = _column("misses_below", "Truth below")
MISSES_ABOVE = _column("misses_above", "Truth above")
SHARE_BELOW = _column("share_below", format="share")
SHARE_ABOVE = _column("share_above", format="share")
UNANSWERED = _column("unanswered", "No answer")
BAND = _column("band")
FROM_LEVEL = _column("from_level")
TO_LEVEL = _column("to_level")
EXPECTED_SHARE = _column("expected_share", format="share")

# Why a run missed
MISS_CAUSE = _column("miss_cause")
FORECASTS = _column("forecasts")
MISSES = _column("misses")
UNIT_SLIPS = _column("unit_slips", "Unit slip")
SURPRISES = _column("surprises", "Surprise")
TOO_NARROW = _column("too_narrow")
OFF_CENTRE = _column("off_centre")
FOUND_IN_MISSES = _column("found_in_misses", "Found it, in misses", "share")
UNTOLD = _column("untold", "Can't be told")
HORIZON = _column("horizon")

# Leagues
ROUND = _column("round")
ROUNDS = _column("rounds")
MISSED = _column("missed", "Missed the round")
ROUNDS_MISSED = _column("rounds_missed")
ENTRANT = _column("entrant")
ENTRANT_KIND = _column("entrant_kind", "Kind")
PROOF = _column("proof")
ENTERED = _column("entered")
LEAGUE_SCORE = _column("league_score", "Score", "small")
RELATIVE_SKILL = _column("relative_skill", format="small")
REFERENCE_RATIO = _column("reference_ratio", "Against the reference alone", "small")
SCORE_RATIO = _column("score_ratio", "Ratio of scores", "small")
RIVAL = _column("rival", "Against")
REFERENCE_SCALED_WIS = _column("reference_scaled_wis", "Reference's score", "small")
REFERENCE_WIDTH = _column("reference_width")
TARGETS = _column("targets")
UPDATE_RATIO = _column("update_ratio", "Last WIS ÷ first WIS", "small")

# The columns of `load_results`, in order.
RESULTS = (
    RUN, LOG, MODEL, NAME, FORECASTER, STUDY, BOARD, SETTING, TASK, EFFORT, CONFIDENCE,
    STATE_CONFIDENCE, QUESTIONS_HASH, INDEX_HASH, TASK_VERSION, SAMPLE_ID, EPOCH, QUESTION, UNIT,
    DOMAIN, CLUSTER, LOG_FLOOR, TRUTH, LOWER, UPPER, MLIS, COVERAGE, ANSWERED, SEARCHES, ITERATIONS,
    TOKENS, CONTAMINATION, REFERENCE_LOWER, REFERENCE_UPPER, REFERENCE_MLIS, SCALED_MLIS, STATUS,
    TIMING, KIND, SERIES, CUTOFF, RESOLUTION_DATE, ERRORED, CUT_OFF, INPUT_TOKENS, OUTPUT_TOKENS,
    REASONING_TOKENS, COST, LABEL, NOTES, WEB_SEARCH, STUDY_KEY, BOARD_KEY, ASKED_KEY, SET, CREATED,
    LOG_PATH, QUESTIONS_ARG, CUTOFF_ARG, INDEX_ARG, LIMIT, DUE, TARGET, HELD, VOID_CAUSE, MADE_ON,
    DAYS_AFTER_CUTOFF, QUANTILES, *AT_LEVEL.values(), WIS, REFERENCE_WIS, SCALED_WIS,
    PACKAGE_VERSION, INSPECT_VERSION, EDITION, MISS_CAUSE, FOUND_LATEST, DOMAIN_ARG,
    KNOWLEDGE_CUTOFF_ARG,
)  # fmt: skip

# The values that a forecast is scored from, in the order that `score_arrays` takes them.
SCORED = [LOWER, UPPER, TRUTH, REFERENCE_LOWER, REFERENCE_UPPER]
