"""Lists the report's sections in order, each with its table, charts and words."""

from quantsight_tasks.analysis.sections.ablations import ABLATIONS
from quantsight_tasks.analysis.sections.breakdowns import BREAKDOWNS, WORST_MISSES
from quantsight_tasks.analysis.sections.calibration import MISSES, OF_QUANTILES
from quantsight_tasks.analysis.sections.rankings import RANKINGS

SECTIONS = [*RANKINGS, *OF_QUANTILES, MISSES, *BREAKDOWNS, *ABLATIONS, WORST_MISSES]
