"""Finding the clips in a folder."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import DataError

EXTENSIONS = {
    ".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".rf64",
    ".sph", ".m4a", ".mp4", ".webm", ".mka",
}  # fmt: skip


def audio_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """In a fixed order, at any depth. Hidden files, such as ._a.wav, and other kinds of file are ignored."""
    if folder.resolve() in above:  # a link back to a parent
        return
    try:
        with os.scandir(folder) as entries:
            found = sorted((e.name, e.is_dir()) for e in entries if not e.name.startswith(".") and e.name != "__MACOSX")
    except OSError as error:
        raise DataError(f"{folder}: {error.strerror}") from error
    for name, is_folder in found:
        if is_folder:
            yield from audio_files(folder / name, (*above, folder.resolve()))
        elif os.path.splitext(name)[1].lower() in EXTENSIONS:
            yield folder / name


def clips_by_name(folder: Path) -> dict[str, str]:
    """A folder's clips by their relative path without its extension, which is what pairs two systems' clips."""
    clips: dict[str, str] = {}
    for path in audio_files(folder):
        # macOS stores accents apart from their letters.
        name = unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())
        if name in clips:
            raise DataError(f"{clips[name]} and {path} both claim the name {name!r}; remove one")
        clips[name] = str(path)
    if not clips:
        raise DataError(f"{folder} has no audio files")
    return clips


def expand(paths: Iterable[str]) -> list[str]:
    """Files as given, and each folder's clips in its place."""
    clips = []
    for path in paths:
        found = list(map(str, audio_files(Path(path)))) if os.path.isdir(path) else [path]
        if not found:
            raise DataError(f"{path} has no audio files")
        clips += found
    return clips
