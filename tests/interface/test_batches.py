import random
import threading

import pytest

from pgn_tf.interface.batches import in_batches


@pytest.mark.parametrize("at_once", [1, 2])
def test_each_text_is_run_once_and_keeps_its_place(at_once):
    chance = random.Random(0)
    for count in (0, 1, 5, 100):
        lengths, seen = [chance.choice([0, 9, 500, 60_000]) for _ in range(count)], []

        def run(rows, seen=seen):
            seen.extend(rows)
            return [-row for row in rows]

        assert in_batches(run, lengths, 7, at_once) == [-row for row in range(count)]
        assert sorted(seen) == list(range(count))


def test_the_first_batch_runs_alone_and_the_others_in_pairs():
    pair, finished = threading.Barrier(2, timeout=30), []

    def run(rows):
        if rows != [0]:
            assert finished[0] == [0]
            pair.wait()
        finished.append(rows)
        return rows

    assert in_batches(run, [5, 4, 3, 2, 1], 1) == [0, 1, 2, 3, 4]


def test_an_error_in_a_later_batch_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_batches(lambda rows: [1 / (row - 3) for row in rows], [1] * 6, 1)
