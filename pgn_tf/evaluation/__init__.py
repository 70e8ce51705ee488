"""Scoring summaries against references. Nothing here needs TensorFlow."""

from pgn_tf.evaluation.comparison import Comparison, compare
from pgn_tf.evaluation.report import Evaluation, evaluate
from pgn_tf.evaluation.rouge_scores import rouge

__all__ = ["Comparison", "Evaluation", "compare", "evaluate", "rouge"]
