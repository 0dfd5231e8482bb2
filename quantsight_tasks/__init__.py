"""Provides Inspect AI tasks that score a model's prediction intervals for real quantities.

`task.py` says how an eval works, and `__init__.pyi` lists the public names.
"""

import lazy_loader

__version__ = "0.4.0"

# Inspect takes seconds to import, and `quantsight --help` and the reward do not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
