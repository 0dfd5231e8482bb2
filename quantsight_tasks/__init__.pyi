from .agentic import agentic as agentic
from .context import context as context
from .questions import load_questions as load_questions
from .records import Question as Question
from .replies.intervals import Interval as Interval
from .replies.intervals import parse_interval as parse_interval
from .scorers import answered as answered
from .scorers import coverage as coverage
from .scorers import mlis as mlis
from .scorers import wis as wis
from .scores import log_interval_score as log_interval_score
from .search_tool import search_articles as search_articles
from .solver import interval_solver as interval_solver
from .zero_shot import zero_shot as zero_shot

__version__: str
