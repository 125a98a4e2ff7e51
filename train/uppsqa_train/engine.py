"""Accelerate, which brings GPUs, mixed precision and several processes, and the optimizers."""

from itertools import product

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from .recipe import Recipe


def start_engine(precision: str | None = None) -> Accelerator:
    spare = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    return Accelerator(mixed_precision=precision, cpu=not torch.cuda.is_available(), kwargs_handlers=[spare])


def build_optimizers(weights: dict[str, torch.nn.Parameter], recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon takes the weight matrices, if the recipe says so, and AdamW the rest."""
    groups: dict[bool, list[dict]] = {False: [], True: []}
    for muon, encoder in product(groups, (False, True)):
        chosen = [
            weight
            for name, weight in weights.items()
            if (".encoders." in name) == encoder
            and (recipe.muon and weight.ndim == 2 and min(weight.shape) >= 64) == muon
        ]
        # Beside Muon, an encoder's biases and gains would move too fast at its rate.
        encoder_rate = recipe.encoder_rate * (0.2 if recipe.muon and not muon else 1)
        if chosen:
            groups[muon].append({"params": chosen, "peak": encoder_rate if encoder else recipe.head_rate})
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(groups[False], weight_decay=recipe.weight_decay, fused=True)
    ]
    if groups[True]:
        decay = recipe.weight_decay
        optimizers.append(
            torch.optim.Muon(groups[True], weight_decay=decay, ns_steps=4, adjust_lr_fn="match_rms_adamw")
        )
    return optimizers
