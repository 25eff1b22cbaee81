import logging

import pytest

from simulation.stand_ins import put_in_place


@pytest.fixture
def stand_ins(monkeypatch, caplog):
    put_in_place(monkeypatch)
    caplog.set_level(logging.CRITICAL, "nacrad_service")
