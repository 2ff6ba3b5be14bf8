"""The soak's judgement fails on planted faults."""

import dataclasses

import pytest

from .soak import SAMPLES, Facts, Sample, problems

ROUNDS_A_SAMPLE, MINUTES_A_SAMPLE = 430, 2


def facts(megabytes_a_minute=0.0, descriptors=(463,) * SAMPLES, warm_up=()):
    samples = []
    for number in range(1, SAMPLES + 1):
        memory = 337e6 + megabytes_a_minute * 1e6 * MINUTES_A_SAMPLE * number + sum(warm_up[:number])
        samples.append(Sample(ROUNDS_A_SAMPLE * number, memory, descriptors[number - 1]))
    return Facts(samples, cards=[], undelivered=0, turns=4000, turns_ordered=4000, replaced=[])


def test_warming_up_and_a_connection_in_flight_are_no_leak():
    assert not list(problems(facts(0.1, descriptors=(463,) * 9 + (464,), warm_up=(5e6, 3e6, 1e6))))


def test_a_leak_that_is_small_beside_the_total_is_found():
    (problem,) = problems(facts(0.9))
    assert "Memory grows" in problem


def test_a_slow_leak_of_descriptors_is_found():
    assert list(problems(facts(descriptors=range(460, 470)))) == ["Descriptors rose from 464 to 468."]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"replaced": ["router"]}, "would hide a leak"),
        ({"undelivered": 3}, "never delivered"),
        ({"turns": 0}, "0 of 4000 turns"),
        ({"cards": ["Agent3 is down."]}, "got a card"),
    ],
)
def test_flat_memory_is_not_enough(change, said):
    (problem,) = problems(dataclasses.replace(facts(), **change))
    assert said in problem
