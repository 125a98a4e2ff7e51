import numpy as np
import pytest
import torch

from uppsqa_edge.audio import RATE, load
from uppsqa_edge.runtime import CLIPS
from uppsqa_train import faults
from uppsqa_train.batches import harmed_batch
from uppsqa_train.losses import order_loss
from uppsqa_train.recipe import Recipe

SPEECH = sorted(CLIPS.glob("clean-*"))
MATERIAL = faults.Material(SPEECH, [], [])


@pytest.mark.parametrize("fault", dict.fromkeys(faults.QUICK))
@pytest.mark.parametrize("seed", range(3))
def test_a_quick_fault_strays_further_as_it_rises(fault, seed):
    clean = load(SPEECH[seed])[: 2 * RATE]
    mild, severe = (fault(clean, severity, np.random.default_rng(seed), MATERIAL) for severity in (0.1, 1.0))
    assert mild.shape == severe.shape == clean.shape
    likeness = [np.corrcoef(*(np.abs(np.fft.rfft(x)) for x in (clean, harmed)))[0, 1] for harmed in (mild, severe)]
    assert 1 > likeness[0] > likeness[1]


@pytest.mark.parametrize("gap", [0.1, 3.0])
def test_a_wrong_order_is_corrected_however_wrong_and_a_clear_one_is_left(gap):
    batch = harmed_batch([load(SPEECH[0])], MATERIAL, 0.05, np.random.default_rng(0))
    scores = torch.tensor([[gap], [2 * gap], [0.0]], requires_grad=True)  # milder, severer, unharmed
    order_loss(list(scores), batch, Recipe("")).backward()
    assert scores.grad.flatten().tolist() == [0, 0.5, -0.5]
    assert order_loss(list(torch.tensor([[3.0], [2.0], [4.0]])), batch, Recipe("")) == 0
