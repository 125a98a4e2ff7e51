"""The twin's losses."""

import torch
from torch import Tensor

from uppsqa_edge.pooling import bounded
from uppsqa_edge.preference import preference

from .batches import Batch
from .recipe import Recipe

ORDER_MARGIN = 0.6
"""The least that a fault's whole range of severity costs, in raw score."""
EVENT_DEPTH = 1.5
"""How far a glitch's frames should score under the rest of the clip."""


def rated_loss(frames: list[Tensor], batch: Batch, recipe: Recipe) -> Tensor:
    """The paper's: mean squared errors of the MOS and of the preference, with equal weights."""
    scores = _means(frames)
    if recipe.mos_loss:
        scores = bounded(scores)
    return recipe.mos_loss * _mos_loss(scores, batch) + recipe.preference_loss * _preference_loss(scores, batch)


def ladder_loss(frames: list[Tensor], batch: Batch, recipe: Recipe) -> Tensor:
    """Order, the teachers' scores, and frame scores that are level except where a glitch strikes."""
    loss = recipe.mos_loss * recipe.ladder_weight * _mos_loss(bounded(_means(frames)), batch)
    loss = loss + order_loss(frames, batch, recipe)
    calm = list(frames)
    for index, start, end in batch.events:
        count = len(frames[index])
        first, last = int(start * count), min(int(end * count) + 1, count)
        calm[index] = torch.cat([frames[index][:first], frames[index][last:]])
        depth = calm[index].mean() - frames[index][first:last].mean()
        loss = loss + (EVENT_DEPTH - depth).relu().square() / len(frames)
    return loss + 0.1 * torch.stack([scores.var(correction=0) for scores in calm]).mean()


def order_loss(frames: list[Tensor], batch: Batch, recipe: Recipe) -> Tensor:
    """A hinge. The paper's preference loss would go flat on the worst mistakes, and keep pushing right pairs apart."""
    leads = _leads(_means(frames), batch)
    shortfalls = (ORDER_MARGIN * batch.labels.to(leads.device) - leads).relu()
    return recipe.order_weight * shortfalls.sum() / max(1, len(leads))


def twin_loss(frames: list[Tensor], twins: list[Tensor]) -> Tensor:
    return _mean_square(_means(frames) - _means(twins))


def _means(frames: list[Tensor]) -> Tensor:
    return torch.stack([scores.mean() for scores in frames])


def _mos_loss(scores: Tensor, batch: Batch) -> Tensor:
    mos = batch.mos.to(scores.device)
    return _mean_square(scores[~mos.isnan()] - mos[~mos.isnan()])


def _preference_loss(scores: Tensor, batch: Batch) -> Tensor:
    return _mean_square(preference(_leads(scores, batch), torch.tanh) - batch.labels.to(scores.device))


def _leads(scores: Tensor, batch: Batch) -> Tensor:
    first, second = scores[batch.pairs.to(scores.device)].unbind(1)
    return first - second


def _mean_square(errors: Tensor) -> Tensor:
    return errors.square().sum() / max(1, len(errors))
