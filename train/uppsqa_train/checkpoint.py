"""A checkpoint: one safetensors file, with float16 weights and its config in the metadata."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from uppsqa_edge.audio import windows
from uppsqa_edge.decode import Audio
from uppsqa_edge.errors import ModelError
from uppsqa_edge.files import replacing
from uppsqa_edge.info import INFO_KEY, Scale, check_format
from uppsqa_edge.pooling import Heard, clip_score

from .config import ModelConfig
from .model import SAMOS

FORMAT = 1
BUNDLED = Path(__file__).with_name("data") / "edge.safetensors"
FILE_NAME = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    model: SAMOS
    name: str
    scale: Scale

    @torch.no_grad()
    def score(self, audio: Audio, sample_rate: int | None = None) -> float:
        """What `PreferenceScorer.score` gives, from PyTorch."""
        cut = windows(audio, sample_rate, self.model.config.preprocessing)
        return clip_score(
            [Heard.of(w, self.model([torch.from_numpy(w.samples)])[0].numpy()) for w in cut], self.scale.mos
        )


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    config = asdict(checkpoint.model.config)
    for encoder in config["encoders"]:
        if Path(encoder["source"]).is_absolute():  # a shared file should not tell where its maker keeps things
            encoder["source"] = Path(encoder["source"]).name
    header = {
        "format": FORMAT,
        "name": checkpoint.name,
        "scale": asdict(checkpoint.scale),
        "model": config,
        "architectures": checkpoint.model.architectures,
    }
    write_tensors(path, {name: value.half() for name, value in checkpoint.model.state_dict().items()}, header)


def load_checkpoint(path: Path = BUNDLED) -> Checkpoint:
    """Load a file, or a training run's folder, with no download."""
    path = path / FILE_NAME if path.is_dir() else path
    tensors, header = read_tensors(path)
    try:
        check_format(header["format"], FORMAT, str(path))
        model = SAMOS(ModelConfig.from_dict(header["model"]), header["architectures"])
        model.load_state_dict(tensors)
        return Checkpoint(model.eval(), header["name"], Scale(**header["scale"]))
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged, or not a checkpoint: {error!r}") from error


def write_tensors(path: Path, tensors: dict[str, torch.Tensor], header: dict) -> None:
    with replacing(path) as draft:
        save_file({k: v.detach().cpu().contiguous() for k, v in tensors.items()}, draft, {INFO_KEY: json.dumps(header)})


def read_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict]:
    if not path.is_file():
        raise ModelError(f"{path}: no such checkpoint")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[INFO_KEY])
            return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise ModelError(f"{path} is damaged, or not a uppsqa checkpoint: {error!r}") from error
