"""Every meta-learner by name, and those that each effort runs. To add a learner, list it here."""

from ..problems import Refusal
from .adaptive import Adaptive, TwoScales
from .averages import BaggedHillClimbing, BestSingle, GeometricMean, HillClimbing, Mean, WeightedMean
from .base import Learner
from .boosting import BoostedTrees
from .forest import ExtraTrees
from .linear import Linear, NonNegativeLeastSquares
from .network import NeuralNetwork
from .votes import MajorityVote, Median, RankMean, WeightedVote

Kinds = tuple[type[Learner], ...]

# From the simplest up: one of these is published wherever stacking does not beat it.
SIMPLE: Kinds = (BestSingle, Mean, HillClimbing)
QUICK: Kinds = (*SIMPLE, Linear)
FULL: Kinds = (*QUICK, TwoScales, Adaptive, BoostedTrees, ExtraTrees, NeuralNetwork)
ON_REQUEST: Kinds = (
    WeightedMean,
    Median,
    GeometricMean,
    RankMean,
    MajorityVote,
    WeightedVote,
    BaggedHillClimbing,
    NonNegativeLeastSquares,
)

EFFORTS = {"quick": QUICK, "full": FULL}
LEARNERS: dict[str, type[Learner]] = {learner.name: learner for learner in (*FULL, *ON_REQUEST)}


def get_learner(name: str) -> type[Learner]:
    if name not in LEARNERS:
        message = f"There is no learner called {name!r}. Choose among: {', '.join(LEARNERS)}."
        raise Refusal.of("unknown_learner", message)
    return LEARNERS[name]
