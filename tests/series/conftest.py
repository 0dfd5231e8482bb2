"""A made-up publisher's server, whose waits take no time."""

import time

import pytest
from series_helpers import Publisher
from servers import serving

from quantsight_tasks.series import client


@pytest.fixture
def waits(monkeypatch):
    """Note the client's waits, and skip them."""
    noted = []

    class Clock:
        monotonic = staticmethod(lambda: time.monotonic() + sum(noted))
        sleep = staticmethod(lambda seconds: seconds > 0.5 and noted.append(round(seconds)))

    monkeypatch.setattr(client, "time", Clock)
    return noted


@pytest.fixture
def publisher(waits):
    publisher = Publisher()
    with serving(publisher) as publisher.url:
        publisher.declare()
        yield publisher
