"""Download the public datasets at their pinned commits, and make the suites from them."""

import argparse
from pathlib import Path
from urllib.request import urlopen

from benchmarks import convert, data


def fetch(out: Path, host: str = "https://raw.githubusercontent.com") -> None:
    upstream = out / "upstream"
    for repo, (commit, groups) in convert.SOURCES.items():
        for name in (name for names in groups.values() for name in names):
            if not (path := upstream / repo / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with urlopen(f"{host}/{repo}/{commit}/{name}", timeout=60) as reply:
                    (draft := path.with_suffix(".part")).write_bytes(reply.read())
                draft.rename(path)
    for suite in convert.SUITES:
        convert.convert(suite, upstream, out / "suites" / suite)
        print(out / "suites" / suite)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=data.FETCHED)
    fetch(parser.parse_args().out)
