import base64
import io
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from pgn_tf import InputError, explain
from pgn_tf.pictures.explanation import Explanation


@pytest.fixture
def show(browser, tmp_path):
    def open_page(explanation):
        ActionChains(browser).reset_actions()
        explanation.save(tmp_path / "page.html")
        browser.get((tmp_path / "page.html").as_uri())

    yield open_page
    assert browser.get_log("browser") == []  # where script errors and refused requests go


def find(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def styles(browser, selector, name):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => getComputedStyle(e)[arguments[1]])"
    return browser.execute_script(script, selector, name)


def shading(browser, selector):
    """The opacity of each element's background, as the browser paints it."""
    alphas = [re.search(r"(?:/|rgba\(.*,) ([\d.e-]+)\)", color) for color in styles(browser, selector, "background")]
    return np.array([float(alpha[1]) if alpha else 1.0 for alpha in alphas])


def test_tabbing_and_pointing_light_the_source_by_the_models_attention(browser, show, trained_model, unseen_pairs):
    texts = [source for source, _ in unseen_pairs[:2]]
    results = trained_model.decode(texts, detail="attention")
    show(explain(trained_model, texts))
    expected = []  # for each summary word, over both sources
    for number, result in enumerate(results):
        before, after = (
            sum(len(r.source_spans) for r in others) for others in (results[:number], results[number + 1 :])
        )
        expected.extend(np.pad(result.attention, [(0, 0), (before, after)]))
    words = find(browser, ".summary span")
    assert [word.text for word in words] == [token.text for result in results for token in result.tokens]

    ActionChains(browser).send_keys(Keys.TAB).perform()  # the choice of view
    for word, attention in zip(words, expected, strict=True):
        ActionChains(browser).send_keys(Keys.TAB).perform()
        assert browser.switch_to.active_element == word
        np.testing.assert_allclose(shading(browser, "article .source span") ** 2, attention, atol=0.006)

    for target, attention in [(words[1], expected[1]), (find(browser, "h2")[0], expected[-1])]:  # then the focus again
        ActionChains(browser, duration=0).move_to_element(target).perform()
        np.testing.assert_allclose(shading(browser, "article .source span") ** 2, attention, atol=0.006)


def test_pointing_at_a_source_word_lights_the_words_that_read_it(browser, show, copying):
    show(Explanation([copying("one two three", [2, 0, 2])]))
    ActionChains(browser, duration=0).move_to_element(find(browser, "article .source span")[2]).perform()
    assert shading(browser, ".summary span").tolist() == [1, 0, 1]
    assert "coverage 2" in find(browser, ".readout")[0].text


def test_origins_and_coverage_differ_by_more_than_colour(browser, show, copying):
    result = copying("ignored once twice", [2, 1, 2])
    result.tokens[1] = result.tokens[1]._replace(copied=False, span=None)
    show(Explanation([result]))
    assert styles(browser, ".summary span", "textDecorationLine") == ["underline", "none", "underline"]
    assert styles(browser, ".summary span", "borderTopStyle") == ["none", "dashed", "none"]

    ActionChains(browser).send_keys(Keys.TAB, Keys.ARROW_RIGHT).perform()
    assert shading(browser, "article .source span").tolist() == [0, 1, 1]
    assert styles(browser, "article .source span", "textDecorationStyle") == ["solid", "solid", "double"]


@pytest.mark.parametrize("in_notebook", [False, True])
def test_markup_shows_as_text(browser, show, copying, markup, tmp_path, in_notebook):
    explanation = Explanation([copying(markup, range(len(markup.split())))])
    show(explanation)
    if in_notebook:
        (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{explanation._repr_html_()}", encoding="utf-8")
        browser.get((tmp_path / "notebook.html").as_uri())
        browser.switch_to.frame(0)
        fits = "return Math.abs(innerHeight - document.body.offsetHeight) < 2"
        WebDriverWait(browser, 30, 0.05).until(lambda _: browser.execute_script(fits))
    assert [each.text for each in find(browser, ".summary, article .source")] == [markup, markup]
    ActionChains(browser).click(find(browser, ".summary span")[0]).perform()
    assert "<b>bold</b> 100%" in find(browser, ".readout")[0].text
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_empty_and_cut_sources_say_so(browser, show, copying):
    show(Explanation([copying(" ", []), copying("no summary \ud800", []), copying("a b" + " c" * 9999, [1], 2)]))
    empty, unsummarized, cut = (article.text for article in find(browser, "article"))
    assert "The source is empty" in empty
    assert "The summary is empty" in unsummarized and "no summary ?" in unsummarized
    assert "read 2 tokens from its first part" in cut and "a b c c" in cut and len(cut) < 500


def test_a_summary_keeps_its_spacing(copying):
    result = replace(copying("GPT - 4o 很 快", range(5)), summary="GPT-4o 很快")
    [summary] = re.findall(r'class="summary".*?>(.*?)</p>', Explanation([result]).html(), re.DOTALL)
    assert re.sub("<[^>]*>", "", summary) == "GPT-4o 很快"


def test_a_page_carries_a_font_for_its_chinese(copying):
    [woff] = re.findall(r"base64,([\w+/=]+)", Explanation([copying("摘 要 。 text", [0])]).html())
    assert set(map(chr, TTFont(io.BytesIO(base64.b64decode(woff))).getBestCmap())) == set("摘要。")
    assert "@font-face" not in Explanation([copying("text", [0])]).html()


def test_decoding_options_reach_the_model(trained_model, unseen_pairs):
    [result] = explain(trained_model, [unseen_pairs[0][0]], max_length=1).results
    assert len(result.tokens) == 1


def test_results_without_attention_are_refused_and_leave_the_old_page(copying, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("old")
    with pytest.raises(InputError, match='detail="attention"'):
        Explanation([replace(copying("text", [0]), attention=None)]).save(page)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_page_needs_no_tensorflow():
    code = (
        "import sys, pgn_tf.pictures.explanation as e; e.Explanation([]).html(); sys.exit('tensorflow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_page_shows_the_confidence_and_what_the_source_lacks(copying):
    result = copying("kernel 5.10 driver", [0, 1])
    made_up = replace(result, source="kernel 5.11 driver", confidence=0.42)
    assert "not calibrated" in (plain := Explanation([result]).html()) and "Not in the source" not in plain
    assert re.search(r"confidence 0\.42.*Not in the source:</strong> 5\.10", Explanation([made_up]).html(), re.DOTALL)
