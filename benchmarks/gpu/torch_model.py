"""A plain PyTorch pointer-generator of the same sizes, to time beside the replayed training step."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.common.workloads import CLIP_NORM, DECODER, EMBEDDING, ENCODER, LEARNING_RATE

UNKNOWN, START = 0, 2  # as in pgn_tf, which need not be installed


class PointerGenerator(nn.Module):
    """With input feeding and coverage. The workloads have no padding, so there are no masks."""

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.vocabulary, width = vocabulary, 2 * ENCODER
        self.embedding = nn.Embedding(vocabulary, EMBEDDING)
        self.encoder = nn.LSTM(EMBEDDING, ENCODER, batch_first=True, bidirectional=True)
        self.bridges = nn.ModuleList(nn.Linear(width, DECODER) for _ in range(2))
        self.decoder = nn.LSTMCell(EMBEDDING + DECODER, DECODER)
        self.key, self.query = nn.Linear(width, DECODER, bias=False), nn.Linear(DECODER, DECODER)
        self.w_c, self.v = nn.Parameter(torch.zeros(DECODER)), nn.Linear(DECODER, 1, bias=False)
        self.output = nn.Linear(width + DECODER, DECODER)
        self.gate = nn.Linear(width + DECODER + EMBEDDING, 1)
        self.generator = nn.Linear(DECODER, vocabulary)

    def known(self, ids: Tensor) -> Tensor:
        return ids.where(ids < self.vocabulary, UNKNOWN)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """The loss."""
        states, last = self.encoder(self.embedding(self.known(source)))
        hidden, cell = (bridge(torch.cat([*both], 1)).tanh() for bridge, both in zip(self.bridges, last, strict=True))
        keys, output, coverage = self.key(states), torch.zeros_like(hidden), states.new_zeros(source.shape)
        previous, steps = nn.functional.pad(target[:, :-1], (1, 0), value=START), []
        for word in self.embedding(self.known(previous)).unbind(1):
            hidden, cell = self.decoder(torch.cat([word, output], 1), (hidden, cell))
            energies = self.v((keys + self.query(hidden)[:, None] + coverage[..., None] * self.w_c).tanh())
            attention = energies.squeeze(2).softmax(1)
            context = (attention[:, None] @ states).squeeze(1)
            output = self.output(torch.cat([context, hidden], 1)).tanh()
            steps.append((output, self.gate(torch.cat([context, hidden, word], 1)), attention, coverage))
            coverage = coverage + attention

        outputs, gates, attentions, coverages = (torch.stack(values, 1) for values in zip(*steps, strict=True))
        generated = self.generator(outputs).softmax(2).gather(2, self.known(target)[..., None]).squeeze(2)
        copied = (attentions * (target[..., None] == source[:, None])).sum(2)
        p_gen = gates.squeeze(2).sigmoid()
        probabilities = p_gen * generated * (target < self.vocabulary) + (1 - p_gen) * copied
        return (torch.minimum(attentions, coverages).sum(2) - probabilities.log()).mean()


def training_step(
    vocabulary: int, source: np.ndarray, target: np.ndarray, gpu: bool, tf32: bool
) -> Callable[[], float]:
    """A step that waits for the device, by reading the loss."""
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
    device = "cuda" if gpu else "cpu"
    model = PointerGenerator(vocabulary).to(device)
    optimizer = torch.optim.Adagrad(model.parameters(), LEARNING_RATE, initial_accumulator_value=0.1)
    batch = [torch.tensor(ids, dtype=torch.long, device=device) for ids in (source, target)]

    def step() -> float:
        optimizer.zero_grad()
        loss = model(*batch)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM)
        optimizer.step()
        return loss.item()

    return step
