"""Tests that learn where the samples differ, and embeddings to test in."""

from ._classifier import ClassifierTest
from ._contrastive import ContrastiveEmbedding
from ._deep_kernel import DeepKernelTest
from ._neural import NeuralNPLMTest
from ._nplm import NPLMTest
from ._nuisances import RateNuisance, ShapeNuisance
from ._principal import PrincipalDifferenceTest

__all__ = [
    "ClassifierTest",
    "ContrastiveEmbedding",
    "DeepKernelTest",
    "NPLMTest",
    "NeuralNPLMTest",
    "PrincipalDifferenceTest",
    "RateNuisance",
    "ShapeNuisance",
]
