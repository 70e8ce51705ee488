"""Packaging. Dependencies are listed once, in requirements.txt."""

import re
from collections import defaultdict
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent

version = re.findall(r'__version__ = "(.+)"', (HERE / "pgn_tf" / "__init__.py").read_text(encoding="utf-8"))[0]
required: list[str] = []
extras: dict[str, list[str]] = defaultdict(list, gpu=["tensorflow[and-cuda]"])
for line in (HERE / "requirements.txt").read_text(encoding="utf-8").splitlines():
    if not line or line.startswith("#"):
        continue
    requirement, _, extra_names = line.partition("  # extra: ")
    for group in [extras[name] for name in extra_names.split()] or [required]:
        group.append(requirement)

setup(
    name="pgn-tf",
    version=version,
    description="A pointer-generator summarizer that trains with Keras and runs in TensorFlow Serving",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.14,<3.15",  # TensorFlow has no build for 3.15
    packages=find_packages(include=["pgn_tf", "pgn_tf.*"]),
    package_data={"pgn_tf": ["py.typed", "pictures/templates/*"]},
    install_requires=required,
    extras_require=extras,
    entry_points={"console_scripts": ["pgn-tf = pgn_tf.cli:main"]},
)
