"""Steady work for a long time: memory and descriptors must stay flat."""

import itertools
import random
import time

from support.crew import fake

from .tools import names, own_processes, scratch_crew

ALLOWED_GROWTH = 1.1


def run(minutes):
    with scratch_crew() as crew:
        crew.up({name: fake(folder=name) for name in names(20)}, lead="agent0")
        for name in names(20):
            crew.order(name, "flood 1")  # Scrollback grows to its limit, which is no leak, so start there.
        chance, rounds, samples = random.Random(1), itertools.count(1), []
        for part in range(1, 11):
            ends = time.monotonic() + minutes * 6
            while time.monotonic() < ends:
                name, number = chance.choice(names(20)), next(rounds)
                crew.send(name, f"Message {number}. " * 20)
                crew.desk(name).order(f"""turn 'Read:{{"file_path": "{number}"}}'""")
                crew.inspection(name)
                if number % 100 == 0:
                    crew.cli("restart", "agent19")
                time.sleep(0.25)
            services, workers = own_processes(crew)
            processes = services + workers[:-1]
            # The least of a few looks, since a hook in flight holds a descriptor.
            descriptors = min(time.sleep(0.5) or sum(process.num_fds() for process in processes) for _ in range(5))
            samples.append((sum(process.memory_full_info().uss for process in processes), descriptors))
            print(
                f"{minutes * part / 10:4.1f} min: {samples[-1][0] / 1e6:.1f} MB (USS), {descriptors} descriptors",
                flush=True,
            )
        cards = crew.cards()
    flat = all(last <= middle * ALLOWED_GROWTH for middle, last in zip(samples[2], samples[-1], strict=True))
    print(f"{number} messages and turns, {len(cards)} cards: {'flat' if flat else 'GROWING'}")
    return flat and not cards
