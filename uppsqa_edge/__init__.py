"""Which speech clip, or which system, sounds better?"""

from .comparison import SystemComparison, compare_systems
from .errors import AudioError, DataError, ModelError, UppsqaError
from .pooling import Segment
from .ranking import Ranking, rank_systems
from .results import ClipScore, Preference
from .scorer import PreferenceScorer

__all__ = [
    "AudioError",
    "ClipScore",
    "DataError",
    "ModelError",
    "Preference",
    "PreferenceScorer",
    "Ranking",
    "Segment",
    "SystemComparison",
    "UppsqaError",
    "compare_systems",
    "rank_systems",
]
