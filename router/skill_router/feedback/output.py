"""Files that commands write."""

import os
import re
from contextlib import suppress
from pathlib import Path

from skill_router.catalog.files import read_text
from skill_router.errors import SkillRouterError

_COMMENT = re.compile(r"""["](?:\\.|[^"\\\n])*"|(?<!\S)'(?:''|[^'\n])*'|(?<!\S)(#.*)""")


def rewrite(path: Path, header: str, text: str) -> None:
    """Save a YAML file that people also edit. Their comments move up, below the header."""
    theirs = filter(None, _COMMENT.findall(read_text(path) if path.exists() else ""))
    save(path, "\n".join([*dict.fromkeys([*header.splitlines(), *theirs]), text]))


def save(path: Path, text: str) -> None:
    """Write the whole file or leave the old one."""
    target, data = path.resolve(), text.encode(errors="replace")
    draft = target.parent / f".{target.name}.{os.getpid()}"
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_bytes(data)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise SkillRouterError(
            f"{path} cannot be written: {error.strerror}. Name another file."
        ) from error
