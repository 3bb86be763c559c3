"""python -m benchmarks.deploy {crashes,builds,serving}"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=["crashes", "builds", "serving"])
    parser.add_argument("--disk", type=Path, help="an empty file system of 128 MB, to fill up")
    arguments = parser.parse_args()
    options = {"disk": arguments.disk} if arguments.disk else {}
    with tempfile.TemporaryDirectory() as root:
        import_module(f"benchmarks.deploy.{arguments.part}").main(Path(root), **options)
