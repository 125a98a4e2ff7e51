"""The errors that this project raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class UppsqaError(Exception):
    """Bad input or a bad set-up. The message names the cause."""


class AudioError(UppsqaError):
    """A clip can't be read or scored."""


class ModelError(UppsqaError):
    """A model or checkpoint can't be loaded, run or exported."""


class DataError(UppsqaError):
    """A table of ratings, a recipe or a folder of clips can't be used."""


@contextmanager
def needs_extra(extra: str, purpose: str, error: type[UppsqaError] = UppsqaError) -> Iterator[None]:
    """Turn a failed import in the block into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as missing:
        raise error(
            f"{purpose} needs the [{extra}] extra ({missing.name} is missing). "
            f'In a checkout of uppsqa-edge, run: pip install ".[{extra}]"'
        ) from missing


def listing(problems: list[str], most: int = 10) -> str:
    """Problems as indented lines for a message."""
    rest = [f"and {len(problems) - most} more"] if len(problems) > most else []
    return "".join(f"\n  {line}" for line in problems[:most] + rest)
