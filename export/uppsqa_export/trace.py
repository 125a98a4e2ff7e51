"""A PyTorch model as a float ONNX graph, from one window's samples to its frame scores."""

import copy
import logging
import math
import warnings
from collections.abc import Callable

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uppsqa_edge.audio import RATE
from uppsqa_train.layers import Attend, BiLSTM, Unfold
from uppsqa_train.model import SAMOS
from uppsqa_train.spectra import BINS, HOP, SIZE, Spectrum

from .graphs import constants, rebuilt

OPSET = 18
FOLDED_SIZE = 16_384
"""A larger constant is stored only in place of inputs that are as large."""


class _Whole(nn.Module):
    def __init__(self, model: SAMOS) -> None:
        super().__init__()
        self.model = model

    def forward(self, samples: Tensor) -> Tensor:
        return self.model.frame_scores(self.model.joined(self.model.encode(samples)), [])


class _GatherUnfold(nn.Module):
    """One copy, of runs as long as they can be, where slices and a concatenation would make two."""

    def __init__(self, source: Unfold) -> None:
        super().__init__()
        self.kernel, self.stride = source.kernel, source.stride

    def forward(self, x: Tensor) -> Tensor:
        run = math.gcd(self.kernel, self.stride)
        count = (x.shape[1] - self.kernel) // self.stride + 1
        rows = (x if run == 1 else x[:, : x.shape[1] // run * run]).reshape(-1, run * x.shape[2])
        places = torch.arange(count)[:, None] * (self.stride // run) + torch.arange(self.kernel // run)
        return F.embedding(places, rows).reshape(1, count, self.kernel * x.shape[2])


class _MatrixSpectrum(nn.Module):
    """The DFT as matrix products, which are faster than onnxruntime's STFT and run on CUDA.

    The window is symmetric, so a frame's even part meets only cosines and its odd part only sines: half the work.
    Phases count from the middle of the frame, and backwards, which changes nothing that is made of them.
    """

    window: Tensor

    def __init__(self, source: Spectrum) -> None:
        super().__init__()
        steps = np.arange(SIZE // 2)[:, None]
        window = np.cos(np.pi * steps / SIZE) ** 2 * np.where(steps, 1, 0.5)
        self.unfold = _GatherUnfold(Unfold(SIZE, HOP))
        self.register_buffer("window", torch.tensor(window).float())

    def forward(self, wave: Tensor) -> tuple[Tensor, Tensor]:
        frames, half = self.unfold(wave[..., None]), SIZE // 2
        after, before = frames[..., half:], frames[..., 1 : half + 1].flip(-1)
        # The file holds only the recipe for these matrices, which onnxruntime works out as it loads.
        angles = (torch.arange(half)[:, None] * torch.arange(BINS) % SIZE).float() * (np.pi / half)
        return (after + before) @ (self.window * angles.cos()), (after - before) @ (self.window * angles.sin())


class _FusedGelu(nn.Module):
    def __init__(self, source: nn.GELU) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic("com.microsoft::Gelu", [x], dtype=x.dtype, shape=x.shape, version=1)


class _FusedAttend(nn.Module):
    def __init__(self, source: Attend) -> None:
        super().__init__()
        self.heads = source.heads

    def forward(self, qkv: Tensor, bias: Tensor | None) -> Tensor:
        query, key, value = qkv.chunk(3, -1)
        inputs = [query, key, value] + ([] if bias is None else [None, None, bias])
        operator = "com.microsoft::MultiHeadAttention"
        return torch.onnx.ops.symbolic(
            operator, inputs, {"num_heads": self.heads}, dtype=qkv.dtype, shape=query.shape, version=1
        )


class _FusedBiLSTM(nn.Module):
    """ONNX's own LSTM, which PyTorch would otherwise unroll at one length."""

    inputs: Tensor
    recurrent: Tensor
    biases: Tensor

    def __init__(self, source: BiLSTM) -> None:
        super().__init__()
        self.hidden = source.lstm.hidden_size

        def both(name: str) -> Tensor:
            directions = torch.stack([getattr(source.lstm, f"{name}_l0{side}").detach() for side in ("", "_reverse")])
            return directions.unflatten(1, (4, -1))[:, [0, 3, 1, 2]].flatten(1, 2)  # gates ifgo to iofg

        self.register_buffer("inputs", both("weight_ih"))
        self.register_buffer("recurrent", both("weight_hh"))
        self.register_buffer("biases", torch.cat([both("bias_ih"), both("bias_hh")], 1))

    def forward(self, frames: Tensor, lengths: list[int]) -> Tensor:
        inputs = [frames.transpose(0, 1), self.inputs, self.recurrent, self.biases]
        settings: dict = {"hidden_size": self.hidden, "direction": "bidirectional"}
        shape = (frames.shape[1], 2, 1, self.hidden)
        out = torch.onnx.ops.symbolic("LSTM", inputs, settings, dtype=frames.dtype, shape=shape, version=OPSET)
        return out.flatten(1)


_FASTER: dict[type, Callable[..., nn.Module]] = {
    Unfold: _GatherUnfold,
    Spectrum: _MatrixSpectrum,
    Attend: _FusedAttend,
    nn.GELU: _FusedGelu,
    BiLSTM: _FusedBiLSTM,
}


def trace(model: SAMOS) -> onnx.ModelProto:
    shared = {id(weight): weight for weight in model.parameters()}
    whole = _Whole(copy.deepcopy(model, shared)).eval()
    for parent in list(whole.modules()):
        for name, child in parent.named_children():
            if type(child) in _FASTER:
                setattr(parent, name, _FASTER[type(child)](child))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            whole,
            (torch.zeros(1, 3 * RATE + 123),),
            input_names=["samples"],
            output_names=["frames"],
            dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
            opset_version=OPSET,
            verbose=False,
            optimize=False,
        )
    assert program
    onnxscript.optimizer.optimize(program.model, output_size_limit=FOLDED_SIZE)
    traced = program.model_proto
    values = constants(traced)
    for node in traced.graph.node:
        # onnxruntime 1.16 aborts the process on a layer norm with no bias.
        if node.op_type == "LayerNormalization" and len(node.input) == 2:
            node.input.append(f"{node.input[1]}.zeros")
            values[node.input[2]] = np.zeros_like(values[node.input[1]])
    return rebuilt(traced, list(traced.graph.node), values)
