import os
import re
import shutil

import numpy as np
import pytest

from pgn_tf.interface.results import Result, Status, Token

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1200,900",
]


@pytest.fixture(scope="session")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in CHROMIUM_FLAGS + (["--no-sandbox"] if as_root else []):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:  # given a driver, Selenium fetches none
        yield opened


@pytest.fixture(scope="session")
def markup():
    """Text that means something in HTML, Markdown or Matplotlib."""
    return r"""<b>bold</b> </script> <img/src=a.png> "'&amp; **strong** `code` [link](a) a|b $x^2$ $\nonsense$"""


@pytest.fixture(scope="session")
def copying():
    """Makes the result of a model that copies the words at `positions` of a source, attending to nothing else."""

    def result(source, positions, tokens_read=None):
        spans = [word.span() for word in re.finditer(r"\S+", source)]
        status = Status.SOURCE_CUT if tokens_read else Status.OK if spans else Status.EMPTY
        spans = spans[:tokens_read]
        tokens = [Token(source[slice(*spans[at])], True, 0.1, -0.5, spans[at]) for at in positions]
        summary, attention = " ".join(token.text for token in tokens), np.eye(len(spans))[list(positions)]
        return Result(source, summary, -1.0, status, [], tokens, spans, attention)

    return result
