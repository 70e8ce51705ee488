from pgn_tf.training.split import split


def test_held_out_pairs_share_no_source_with_training(pairs):
    data = split(pairs * 2, None)
    assert 100 < len(data.dev) < 220
    assert len(list(data.train)) + len(data.dev) == 2 * len(pairs)
    assert not {source for source, _ in data.train} & {source for source, _ in data.dev}
