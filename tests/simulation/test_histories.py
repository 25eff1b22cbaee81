"""Seeded histories drive the real store, scheduling and delivery.

NACRAD_TEST_HISTORIES sets how many each test runs, and NACRAD_TEST_SEED gives other ones.
"""

import os

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from simulation import faults_of_old
from simulation.histories import Histories

HISTORIES = int(os.environ.get("NACRAD_TEST_HISTORIES", 150))
SEED = int(os.environ.get("NACRAD_TEST_SEED", 0))


pytestmark = pytest.mark.usefixtures("stand_ins")


def run(number, histories, phases):
    options = settings(
        max_examples=histories,
        stateful_step_count=25,
        deadline=None,
        database=None,
        phases=phases,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(type("Seeded", (Histories,), {})), settings=options)


@pytest.mark.parametrize("half", [0, 1])
def test_each_destination_ends_with_what_the_facts_say(half):
    run(2 * SEED + half, HISTORIES, [Phase.generate, *[Phase.shrink] * ("SHRINK" in os.environ)])


@pytest.mark.parametrize("fault", faults_of_old.ALL)
def test_a_fault_that_is_put_back_is_caught(fault, monkeypatch):
    fault(monkeypatch.setattr)
    with pytest.raises(AssertionError) as e:
        run(0, 300, [Phase.generate])
    print("CAUGHT", fault.__name__, str(e.value)[:80])
