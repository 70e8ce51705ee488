"""The model's equations in float64 NumPy, one example and one step at a time. It shares no code with the package."""

import numpy as np

UNKNOWN, START = 0, 2


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def lstm(logits, cell):
    i, f, g, o = np.split(logits, 4)
    cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(cell), cell


class Reference:
    def __init__(self, model):
        self.config, self.network = model.config, model.network
        self.values = {id(variable): variable.numpy().astype(np.float64) for variable in model.weights}

    def __getitem__(self, variable):
        return self.values[id(variable)]

    def dense(self, layer, *parts):
        return np.concatenate(parts) @ self[layer.kernel] + self[layer.bias]

    def embed(self, token):
        return self[self.network.embeddings][token if token < self.config.vocabulary_size else UNKNOWN]

    def encode(self, source):
        encoder, directions = self.network.encoder, []
        for side, tokens in enumerate([source, source[::-1]]):
            hidden = cell = np.zeros(self.config.encoder_size)
            states = []
            for token in tokens:
                logits = self.embed(token) @ self[encoder.kernels[side]] + self[encoder.biases[side]]
                hidden, cell = lstm(logits + hidden @ self[encoder.recurrent_kernels[side]], cell)
                states.append(hidden)
            directions.append((states, hidden, cell))
        (forward, forward_hidden, forward_cell), (backward, backward_hidden, backward_cell) = directions
        squash = (lambda x: np.maximum(x, 0)) if self.config.wiring == "see2017" else np.tanh
        return (
            np.concatenate([forward, backward[::-1]], 1),
            squash(self.dense(encoder.hidden_bridge, forward_hidden, backward_hidden)),
            squash(self.dense(encoder.cell_bridge, forward_cell, backward_cell)),
        )

    def steps(self, source, target):
        """For each target token: the distribution over all ids, the attention, p_gen and the coverage loss."""
        config, layer, generator = self.config, self.network.cell, self.network.generator
        attention, see2017 = layer.attention, config.wiring == "see2017"
        h, hidden, cell = self.encode(source)
        context, output = np.zeros(h.shape[1]), np.zeros(config.decoder_size)
        coverage = a = np.zeros(len(source))
        fed = set()
        for previous in [START, *target[:-1]]:
            y = self.embed(previous)
            if see2017:
                y = self.dense(layer.input_projection, y, context)
                hidden, cell = lstm(self.dense(layer.lstm, y, hidden), cell)
            else:
                hidden, cell = lstm(self.dense(layer.lstm, y, output, hidden), cell)
            s = np.concatenate([cell, hidden]) if see2017 else hidden

            inside = h @ self[attention.key_projection.kernel] + self.dense(attention.query_projection, s)
            if config.coverage:
                inside += np.outer(coverage, self[attention.w_c])
            e = np.tanh(inside) @ self[attention.v]
            fed.add(previous)
            if config.follow_copies:
                *pulls, pull_on_written = 4 * self.dense(layer.follow, s)
                e += pull_on_written * np.isin(source, list(fed))
                copied = a * (np.array(source) == previous)
                distance = np.subtract.outer(range(len(source)), range(len(source)))
                for pull, (near, far) in zip(pulls, [(-7, 0), (1, 1), (2, 4), (5, 16)], strict=True):
                    e += pull * (((near <= distance) & (distance <= far)) @ copied) / (copied.sum() + 1e-6)
            a = softmax(e)
            context = a @ h
            output = self.dense(layer.output_projection, context, hidden)
            output = output if see2017 else np.tanh(output)

            p_gen = sigmoid(self.dense(layer.gate, context, s, y))[0] if config.pointer else 1.0
            p = np.zeros(config.vocabulary_size + len(source))
            p[: config.generator_size] = p_gen * softmax(np.append(output, 1) @ self[generator.kernel])
            np.add.at(p, source, (1 - p_gen) * a)
            yield p, a, p_gen, np.minimum(a, coverage).sum()
            coverage = coverage + a

    def chances(self, source):
        """Of each source token being in the summary."""
        return np.array([sigmoid(self.dense(self.network.selector, state))[0] for state in self.encode(source)[0]])

    def expected_f1(self, source, tokens):
        chances = {word: self.chances(source)[np.equal(source, word)].mean() for word in source}
        return 2 * sum(chances.get(word, 0) for word in set(tokens)) / (len(tokens) + 1.5 * sum(chances.values()))

    def loss(self, examples):
        """What training lowers."""
        weight = self.config.coverage_weight * self.config.coverage
        means = []
        for source, target in examples:
            steps = zip(target, self.steps(source, target), strict=True)
            means.append(np.mean([-np.log(p[token]) + weight * overlap for token, (p, _, _, overlap) in steps]))
            if self.config.content_selection:
                chances = self.chances(source)
                means[-1] -= 3 * np.log(np.where(np.isin(source, target), chances, 1 - chances)).mean()
        return np.mean(means)
