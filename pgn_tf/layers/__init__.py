"""Keras layers that work on tensors alone, fit for use in other models."""

from pgn_tf.layers.coverage_attention import CoverageAttention, Memory
from pgn_tf.layers.encoder import Encoder
from pgn_tf.layers.generator import Generator
from pgn_tf.layers.pointer_generator_cell import CellOutput, CellState, PointerGeneratorCell

__all__ = ["CellOutput", "CellState", "CoverageAttention", "Encoder", "Generator", "Memory", "PointerGeneratorCell"]
