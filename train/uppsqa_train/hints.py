"""Distillation from a teacher's frames, which say far more about a clip than one rating does."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uppsqa_edge.errors import DataError

from .layers import pool
from .model import SAMOS
from .store import Store, fingerprint

HINT_FRAMES = 8
"""A hint covers this many 20 ms frames."""


class Hints:
    """What a frozen teacher's branches and BiLSTM make of each 160 ms of a clip."""

    def __init__(self, teacher: SAMOS, cache: Path) -> None:
        if not (teacher.frozen and teacher.recurrent and teacher.config.frames_pooled == HINT_FRAMES):
            raise DataError("a teacher must have frozen encoders, a BiLSTM and 160 ms frames, as the large recipe has")
        self.teacher, self.store = teacher, Store(cache, teacher, trim=False)
        self.widths = [teacher.width, 2 * teacher.config.lstm]
        self.key = fingerprint(teacher, "hints")

    def of(self, path: Path, window: int) -> Tensor | None:
        """For each frame: the branches' output, the BiLSTM's, and last the frame's raw score."""
        return self.store.derived(path, window, self.key, self._make) if path in self.store.entries else None

    @torch.no_grad()
    def _make(self, features: Tensor) -> Tensor:
        assert self.teacher.recurrent
        joined = self.teacher.joined(self.teacher.unpacked([features.to(next(self.teacher.parameters()).device)]))
        scores = self.teacher.frame_scores(joined, [len(joined)])
        states = self.teacher.recurrent(self.teacher.bottleneck(joined), [len(joined)])
        return torch.cat([joined, states, scores[:, None]], -1)


class Student(nn.Module):
    """A model in training, with a projection, later thrown away, from its branches to a teacher's hints."""

    def __init__(self, model: SAMOS, hints: Hints | None) -> None:
        super().__init__()
        self.model, self.widths = model, hints.widths if hints else []
        self.projection = nn.Linear(model.width, sum(self.widths)) if hints else None
        if hints and HINT_FRAMES % model.config.frames_pooled:
            raise DataError(f"to learn from a teacher, pool times head_pool must divide {HINT_FRAMES}")

    def forward(self, clips: list[Tensor], hints: list[Tensor | None]) -> tuple[list[Tensor], Tensor]:
        """Each clip's frame scores, and the error on each kind of hint."""
        frames, joined = zip(*self.model.hear(clips), strict=True)
        factor = HINT_FRAMES // self.model.config.frames_pooled
        pairs = [(pool(x[None], factor)[0], hint) for x, hint in zip(joined, hints, strict=True) if hint is not None]
        if not (self.projection and pairs):
            return list(frames), frames[0].new_zeros(2)
        guesses = self.projection(torch.cat([x[: len(hint)] for x, hint in pairs])).float()
        errors = F.mse_loss(
            guesses, torch.cat([hint[: len(x), :-1] for x, hint in pairs]).to(guesses), reduction="none"
        )
        return list(frames), torch.stack([part.mean() for part in errors.split(self.widths, -1)])
