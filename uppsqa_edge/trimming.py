"""Where speech begins and ends, found so that gain, rounding and resampling barely move either place."""

import numpy as np

_STRIDE, _LAG = 4096, 13
_FAINT = 0.01
"""Of the peak."""


def spoken(samples: np.ndarray, trim: float) -> tuple[int, int]:
    """The first sample and the end. Each cut gives up about the energy of `trim` of the clip's loud samples."""
    if not trim or len(samples) <= _LAG + 1:
        return 0, len(samples)
    # Without the top of the band, where resamplers differ, nor any offset, nor the faintest noise.
    smooth = samples[1:] + samples[:-1]
    size = np.abs(smooth[_LAG:] - smooth[:-_LAG])
    if (peak := size.max()) < 1e-12:
        return 0, len(samples)
    size *= 1 / peak
    size -= _FAINT
    np.maximum(size, 0, out=size)
    energy = size * size
    # Each sample's size weighted by itself, which no amount of silence changes.
    allowed = 2 * trim * float(energy.sum() / size.sum()) ** 2
    return _lead(energy, allowed), len(samples) - _lead(energy[::-1], allowed)


def _lead(energy: np.ndarray, allowed: float) -> int:
    """The mean place of the first `allowed` of the energy. The crossing of a threshold would jump."""
    place = spent = 0.0
    for start in range(0, len(energy), _STRIDE):
        running = np.cumsum(energy[start : start + _STRIDE]) + spent
        place += float(np.maximum(allowed - running, 0).sum()) / allowed
        if (spent := float(running[-1])) >= allowed:
            break
    return round(place)
