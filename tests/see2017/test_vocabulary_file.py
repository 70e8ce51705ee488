from pgn_tf.see2017.vocabulary_file import read_words


def test_a_vocabulary_file_reads_as_in_the_2017_code(tmp_path):
    path = tmp_path / "vocab"
    path.write_bytes("\ufeffthe 9\r\n2\u00a01/2 124\r\n\r\nthe 3\r\nthree fields 2\r\nend 1".encode())
    assert read_words(path, 9) == (["the", "2\u00a01/2", "end"], [2])
    assert read_words(path, 9, python3=True).words == ["the", "end"]
    assert read_words(path, 1).words == ["the"]
