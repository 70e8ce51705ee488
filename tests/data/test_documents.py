"""A document a file."""

from email.message import EmailMessage

import pytest

from pgn_tf.data.corpus import read_pairs, read_records
from pgn_tf.errors import InputError, InputWarning

TEXT = "Printer café\nIt jams on page 2 & stops.\n打印机卡纸"
PAGE = """<!doctype html><html><head>{meta}<title>Help desk</title><style>p {{ color: red }}</style></head><body>
<header>Welcome</header><nav><a href="/">Home</a><script>menu()</script></nav><h1>Printer   café</h1><!-- draft -->
<p>It <b>ja</b>ms on
page&nbsp;2 &amp; stops.<br>打印机卡纸</p><p hidden>Secret</p><footer>Imprint</footer></body></html>"""
MARKDOWN = """---
title: Help desk
---
# Printer *café*

It [jams](http://a.example) on
page `2` & stops.

- 打印机卡纸
"""


def mail(body, subtype="plain", charset="utf-8", cte="base64"):
    message = EmailMessage()
    message["Subject"], message["From"] = "Help", "ann@example.org"
    message.set_content(body, subtype=subtype, charset=charset, cte=cte)
    message.add_attachment("The attached log", filename="log.txt")
    return message.as_bytes()


DOCUMENTS = {
    "a.txt": ("\ufeff" + TEXT + "\n\n").replace("\n", "\r\n").encode(),
    "mac.TXT": TEXT.replace("\n", "\r").encode(),
    "a.md": MARKDOWN.encode(),
    "windows.MD": ("\ufeff" + MARKDOWN).replace("\n", "\r\n").encode(),
    "a.html": PAGE.format(meta="").encode(),
    "declared.htm": PAGE.format(meta='<meta charset="gb18030">').encode("gb18030"),
    "unicode.html": PAGE.format(meta="").encode("utf-16"),
    "a.eml": mail(TEXT),
    "quoted.eml": mail(TEXT, cte="quoted-printable").replace(b"\n", b"\r\n"),
    "chinese.eml": mail(TEXT, charset="gb18030"),
    "html.eml": mail(PAGE.format(meta=""), "html"),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_only_the_running_text_is_read(tmp_path, name):
    (tmp_path / name).write_bytes(DOCUMENTS[name])
    (record,) = read_records(tmp_path)
    assert (record.source, record.fields["file"]) == (TEXT, str(tmp_path / name))


def test_which_files_are_documents(tmp_path):
    for name in ["b.txt", "a.md", "more/c.txt", ".git/d.txt", "logo.png", "scan.pdf"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{name}\nsecond line")

    def sources(paths, **options):
        return [record.source for record in read_records(paths, **options)]

    with pytest.warns(InputWarning, match=r"1 \.pdf"):
        assert sources(tmp_path) == ["a.md second line", "b.txt\nsecond line", "more/c.txt\nsecond line"]
    assert sources(tmp_path / "b.txt") == sources(f"{tmp_path}/*.txt") == ["b.txt", "second line"]
    assert sources(tmp_path / "b.txt", format="documents") == ["b.txt\nsecond line"]
    assert len(sources(f"{tmp_path}/[ab].*")) == 2
    with pytest.raises(InputError, match="a document, which has no summary"):
        read_pairs(tmp_path / "a.md")


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.html"])
def test_another_encoding_must_be_named(tmp_path, name):
    (tmp_path / name).write_bytes("打印机卡纸".encode("gb18030"))
    with pytest.raises(InputError, match=f"{name} is not utf-8.*--encoding gb18030"):
        list(read_records(tmp_path))
    assert [record.source for record in read_records(tmp_path, encoding="gb18030")] == ["打印机卡纸"]
