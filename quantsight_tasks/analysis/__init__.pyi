from .results import load_results as load_results
