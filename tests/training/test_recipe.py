import json
import random
import re
import subprocess
import sys
from pathlib import Path

import keras
import pytest

import pgn_tf
from pgn_tf import InputError
from pgn_tf.storage.run_folder import RunFolder
from tests.tiny import SIZES, assert_same_weights, optimized_graphs


@pytest.mark.slow
@optimized_graphs()
def test_the_readmes_fit_example_ends_with_the_model_of_the_train_command(pairs, tmp_path, monkeypatch):
    """The training targets get words of noise, so that dev is best before the end and the search needs tuning."""
    monkeypatch.chdir(tmp_path)
    chance = random.Random(0)
    noisy = [(source, " ".join([target, *chance.sample(source.split(), 2)])) for source, target in pairs[:100]]
    for name, rows in {"train.jsonl": noisy, "dev.jsonl": pairs[100:160]}.items():
        Path(name).write_text("".join(json.dumps({"source": s, "target": t}) + "\n" for s, t in rows))
    (example,) = re.findall("```python\n(.*?)```", (Path(__file__).parents[2] / "README.md").read_text(), re.DOTALL)
    names, code = {}, example.partition("print(")[0].replace(".csv", ".jsonl")
    exec(
        re.sub(r"steps=\d+", "steps=330", code.replace("from_pairs(pairs,", "from_pairs(pairs, batch_size=12,")), names
    )
    command = "-m pgn_tf train train.jsonl --dev dev.jsonl --out run --steps 330 --batch-size 12 --no-tensorboard"
    messages = subprocess.run([sys.executable, *command.split()], check=True, capture_output=True, text=True).stderr

    fitted, trained = names["model"], pgn_tf.load("run")
    assert_same_weights(fitted, trained)
    assert (fitted.settings(), fitted.calibration) == (trained.settings(), trained.calibration)
    assert re.search(r"Tuned the search on 60 dev texts: \w+ \d", messages)
    assert 0 < RunFolder(Path("run")).read_progress().best_step < 330


@pytest.mark.parametrize(
    ("settings", "compiling", "message"),
    [
        ({"coverage_from": 5}, {}, "coverage_from needs the callback pgn_tf.CoverageSwitch"),
        ({"schedule": "decay"}, {}, "schedule needs the callback pgn_tf.Schedule"),
        ({"learning_rate": 0.1}, {"optimizer": "sgd"}, "learning_rate would not reach"),
        ({}, {"loss": "mse"}, "cannot take loss"),
        ({}, {"metrics": ["accuracy"]}, "cannot take metrics"),
        ({"omission_penalty": 1, "content_selection": False}, {}, "needs content_selection"),
    ],
)
def test_a_setting_that_plain_fit_would_ignore_is_refused(pairs, settings, compiling, message):
    with pytest.raises(InputError, match=message):
        model = pgn_tf.PointerGenerator.from_pairs(pairs[:8], **SIZES, **settings)
        model.compile(**compiling)
        model.fit(model.dataset(pairs[:8]), verbose=0)


def test_the_callbacks_work_alone_and_with_any_optimizer(pairs):
    model = pgn_tf.PointerGenerator.from_pairs(pairs[:8], coverage_from=2, **SIZES)
    model.compile(keras.optimizers.SGD(0.5), jit_compile=False)
    schedule, seen = pgn_tf.Schedule(steps=3), []
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: seen.append(
            (model.config.coverage, round(float(model.optimizer.learning_rate), 4))
        )
    )
    model.fit(
        model.dataset(pairs[:8]), epochs=9, callbacks=[pgn_tf.CoverageSwitch(schedule), schedule, watch], verbose=0
    )
    assert seen == [(False, 0.005), (False, 0.01), (True, 0.015)]
