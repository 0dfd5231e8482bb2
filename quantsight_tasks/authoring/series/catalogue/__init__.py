"""The open data sources, in one module for each of the paper's domains."""

from quantsight_tasks.authoring.series.catalogue import (
    business,
    crime,
    culture,
    education,
    infrastructure,
    politics,
    science,
    sports,
)

CATALOGUE = [
    *business.SOURCES,
    *politics.SOURCES,
    *infrastructure.SOURCES,
    *culture.SOURCES,
    *crime.SOURCES,
    *sports.SOURCES,
    *science.SOURCES,
    *education.SOURCES,
]
