"""What a model file says about itself."""

import json
import zlib
from dataclasses import asdict, dataclass, field

from .audio import Preprocessing
from .errors import ModelError

FORMAT = 1
INFO_KEY = "uppsqa"
CHECKSUM_KEY = "uppsqa.crc32"
"""The last metadata entry, whose eight hex digits end the file and cover every byte before them."""


@dataclass(frozen=True)
class Scale:
    """What a model's scores mean, fitted on its development set."""

    mos: bool = True
    """False for a model trained without MOS labels: only its differences have meaning."""
    slope: float | None = None
    """Of the logistic curve from a score difference to a probability; None if uncalibrated."""
    margin: float = 0.0
    """A difference between two systems that the model's own error could explain."""


@dataclass(frozen=True)
class ModelInfo:
    name: str
    precision: str
    """int8, float32 or float16."""
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    scale: Scale = field(default_factory=Scale)
    reference: dict[str, float] = field(default_factory=dict)
    """This file's scores for the shipped clips, on the machine that exported it."""
    tolerance: float = 0.05
    """How far another machine's scores may be from those."""
    format: int = FORMAT

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_metadata(cls, metadata: dict[str, str], source: str) -> "ModelInfo":
        if INFO_KEY not in metadata:
            raise ModelError(f"{source} is an ONNX file, but not a uppsqa model; make one with uppsqa-export")
        try:
            values = json.loads(metadata[INFO_KEY])
            check_format(values["format"], FORMAT, source)
            nested = {"preprocessing": Preprocessing(**values["preprocessing"]), "scale": Scale(**values["scale"])}
            return cls(**{**values, **nested})
        except (ValueError, TypeError, KeyError) as error:
            raise ModelError(f"{source} is damaged: its metadata can't be read ({error})") from error


def check_format(found: int, known: int, source: str) -> None:
    if found > known:
        raise ModelError(f"{source} has the newer format {found}, and this release reads {known}; upgrade uppsqa-edge")


def checksum(file: bytes) -> str:
    return f"{zlib.crc32(memoryview(file)[:-8]):08x}"
