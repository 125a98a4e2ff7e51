"""A recipe: a model and how to train it, as YAML."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from uppsqa_edge.errors import DataError

from .config import ModelConfig

RECIPES = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class Recipe:
    name: str
    model: ModelConfig | None = None
    """None starts from a checkpoint: the bundled one, unless another is given."""
    mos_loss: bool = True
    """True is the paper's LA condition, and False is LM."""
    preference_loss: bool = True
    matched: bool = False
    """Pair clips of the same text (m), instead of clips of different systems and texts (nm)."""
    epochs: int = 20
    patience: int = 0
    """Stop after this many evaluations without a better one; 0 never stops early."""
    evaluate_every: int = 1
    batch: int = 16
    crop: bool = True
    """Crop a batch's clips, which are of similar lengths, to one length, so that they run together."""
    augment: float = 0.0
    """The chance that a waveform gets each of the changes that must not matter."""
    encoder_rate: float = 1e-4
    head_rate: float = 2e-3
    weight_decay: float = 0.01
    average: float = 0.99
    """The decay, each step, of the moving average of the weights, which is what is evaluated and kept."""
    muon: bool = False
    """Update weight matrices with Muon instead of AdamW. It learns more from each step."""
    teacher_share: float = 0.5
    """With a teacher: its share in a rated clip's target, which smooths out the listeners' noise."""
    feature_hint_weight: float = 1.0
    """With a teacher: the weight of the loss on its branches' output."""
    state_hint_weight: float = 1.0
    """The same for its BiLSTM's."""
    ladder_batch: int = 4
    ladder_weight: float = 1.0
    """The weight of the ladders' targets."""
    single_batch: int = 4
    """How many of the ladders' single clips join each step."""
    twins: int = 0
    """How many clips of each step are heard again, faintly changed, and must score the same."""
    twin_weight: float = 30.0
    settling: int = 0
    """Further epochs that steady the scores, with more twins that count for far more. One of these is kept."""
    order_weight: float = 1.0
    """The weight of the ladders' order."""
    harmed: int = 0
    """How many clips of each step, good or poor, become ladders on the spot, with an order and no targets."""

    def __post_init__(self) -> None:
        if not (self.mos_loss or self.preference_loss):
            raise ValueError("it has no loss")
        if min(self.epochs, self.evaluate_every, self.batch - 1, self.ladder_batch, self.single_batch) < 1:
            raise ValueError("epochs, evaluate_every and every batch must be at least 1, and batch itself at least 2")
        if min(self.twins, self.settling, self.harmed) < 0 or not 0 <= self.average < 1:
            raise ValueError("twins, settling and harmed can't be negative, and average must be below 1")


def load_recipe(name: str, changes: Sequence[str] = ()) -> Recipe:
    """A shipped recipe or a YAML file, with changes such as `epochs=5` or `model.encoders.0.frozen=true`."""
    try:
        values = _read(name)
        for change in changes:
            key, _, text = change.partition("=")
            _set(values, key.split("."), yaml.safe_load(text))
        for field in fields(Recipe):
            if field.type is float and field.name in values:
                values[field.name] = float(values[field.name])  # YAML reads 1e-4 as text
            elif field.type in (int, bool) and type(values.get(field.name, field.default)) is not field.type:
                raise ValueError(f"{field.name} must be {'true or false' if field.type is bool else 'a whole number'}")
        model = values.pop("model", None)
        return Recipe(**{"name": Path(name).stem, **values}, model=model and ModelConfig.from_dict(model))
    except (OSError, yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise DataError(f"the recipe {name} can't be used: {error}") from error


def _read(name: str) -> dict[str, Any]:
    path = Path(name) if Path(name).suffix else RECIPES / f"{name}.yaml"
    if not path.is_file():
        shipped = ", ".join(sorted(file.stem for file in RECIPES.glob("*.yaml")))
        raise ValueError(f"it is not a file, nor one of {shipped}")
    own = yaml.safe_load(path.read_bytes())
    base = _read(own.pop("base")) if "base" in own else {}
    if "model" in own:
        own["model"] = {**base.get("model", {}), **own["model"]}
    return {**base, **own}


def _set(values: Any, keys: list[str], value: Any) -> None:
    key = int(keys[0]) if isinstance(values, list) else keys[0]
    if keys[1:]:
        _set(values[key], keys[1:], value)
    else:
        values[key] = value
