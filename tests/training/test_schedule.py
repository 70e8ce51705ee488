import pytest

from pgn_tf import Schedule
from pgn_tf.storage.run_folder import Progress
from pgn_tf.training.schedule import PATIENCE


def test_the_rate_warms_up_and_ends_with_the_budget():
    rates = [Schedule(1000, 10, progress=Progress(step=step, seconds=500)).rate_factor() for step in (0, 99, 200, 999)]
    assert rates == pytest.approx([0.01, 1, 1, 0], abs=0.003)
    late, over = (Schedule(minutes=10, progress=Progress(step=200, seconds=seconds)) for seconds in (552, 555))
    assert late.rate_factor() < 0.02
    assert (late.reason_to_stop(), over.reason_to_stop()) == (None, "the budget is spent")


def test_training_with_no_budget_stops_when_dev_stops_improving():
    schedule = Schedule()
    for loss in [3, 2, 2.5, 1, *[1.5] * PATIENCE]:
        assert not schedule.reason_to_stop()
        schedule.progress.step += 1
        schedule.note_dev_loss(loss)
    assert (schedule.reason_to_stop(), schedule.progress.best_step) == ("dev has stopped improving", 4)


def test_on_a_large_corpus_patience_and_the_rate_follow_the_passes_over_it():
    schedule = Schedule(evaluations_per_pass=30)
    for evaluation in range(61):
        assert not schedule.reason_to_stop()
        schedule.note_dev_loss(1 + evaluation)
    assert schedule.reason_to_stop() == "dev has stopped improving"
    assert schedule.progress.rate_scale == pytest.approx(0.6**2)
