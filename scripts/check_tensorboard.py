"""Checks that TensorBoard's own reader finds a run's history in its events.

Usage: check_tensorboard.py EVENT_DIRECTORY HISTORY.csv
"""

import csv
import math
import sys

from tensorboard.backend.event_processing import event_accumulator  # type: ignore


def main(directory: str, history: str) -> None:
    with open(history, newline="") as file:
        rows = list(csv.DictReader(file))
    events = event_accumulator.EventAccumulator(directory).Reload()
    names = sorted(set(rows[0]) - {"epoch", "step"})
    assert sorted(events.Tags()["scalars"]) == names, events.Tags()
    for name in names:
        filled = [row for row in rows if row[name]]
        for event, row in zip(events.Scalars(name), filled, strict=True):
            assert event.step == int(row["step"]), (name, event, row)
            assert math.isclose(event.value, float(row[name]), rel_tol=1e-6), event
    print(f"TensorBoard reads {len(rows)} rows of {', '.join(names)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
