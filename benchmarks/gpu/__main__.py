"""The training step and the search as XLA programs: dumped by TensorFlow, then checked and timed on JAX's device."""

import argparse
from pathlib import Path

from benchmarks.gpu.workloads import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["dump", "replay"], help="dump needs TensorFlow, and replay needs JAX")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workload", choices=WORKLOADS, help="only this one")
    arguments = parser.parse_args()
    names = [arguments.workload] if arguments.workload else list(WORKLOADS)

    # Each action imports only its own framework: a machine need not have both.
    if arguments.action == "dump":
        from benchmarks.gpu.dump import dump

        for name in names:
            dump(WORKLOADS[name], arguments.folder / name)
    else:
        folders = [folder for name in names if (folder := arguments.folder / name).is_dir()]
        if not folders:
            parser.error(f"{arguments.folder} holds no dump of {' or '.join(names)}")
        from benchmarks.gpu.run import replay

        matches = [replay(WORKLOADS[folder.name], folder) for folder in folders]
        if not all(matches):
            parser.exit(1, "The results differ from TensorFlow's.\n")


if __name__ == "__main__":
    main()
