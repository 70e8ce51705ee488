import matplotlib
import numpy as np
import pytest

from pgn_tf import InputError
from pgn_tf.pictures.figures import attention_image, coverage_image


def test_chinese_labels_are_not_boxes(copying):
    assert not np.array_equal(attention_image(copying("摘", [0])), attention_image(copying("要", [0])))


def test_labels_are_plain_text_whatever_the_users_settings(copying, markup):
    """Read as mathematics or as TeX, the markup would be an error."""
    result = copying(f"{markup} \ud800 🦆", range(len(markup.split()) + 2))
    plain = attention_image(result)
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        np.testing.assert_array_equal(attention_image(result), plain)


def test_a_long_source_is_labelled_where_the_model_looked(copying):
    def picture(changed=None):
        return attention_image(copying(" ".join("b" if at == changed else "a" for at in range(400)), [350]))

    plain = picture()
    assert plain.shape[1] < 1200
    assert not np.array_equal(picture(changed=350), plain)
    np.testing.assert_array_equal(picture(changed=200), plain)


def test_attention_is_drawn_at_its_row_and_column(copying):
    def dark(positions):
        return (attention_image(copying("a a a", positions)) == [0x0B, 0x2F, 0x6B]).all(2)

    # The strip and the color bar are alike in both, so what is left is two cells of each.
    rows, columns = np.nonzero(dark([0, 2]) & ~dark([2, 0]))
    assert np.corrcoef(rows, columns)[0, 1] > 0.8


def test_coverage_marks_a_word_from_its_second_use(copying):
    def marked(positions):
        return (coverage_image(copying("a b c", positions)) == [0xA1, 0x17, 0x5F]).all(2).sum()

    assert marked([0, 1, 2]) == marked([2, 1, 0]) < marked([0, 1, 0]) < marked([0, 0, 1])


def test_an_empty_summary_has_no_picture(copying):
    with pytest.raises(InputError, match="empty"):
        coverage_image(copying("text", []))
