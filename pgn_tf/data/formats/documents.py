"""A document a file: its running text, without markup, headers or attachments."""

import email
import email.policy
import re
from collections.abc import Iterator
from pathlib import Path

from pgn_tf.data.formats import streams
from pgn_tf.data.formats.paths import suffix_of
from pgn_tf.data.formats.streams import Row, label
from pgn_tf.data.read_options import Request
from pgn_tf.errors import InputError

FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\n\w[\w -]*[:=].*?\n\1(\n|\Z)", re.DOTALL)
NOT_CONTENT = "script, style, template, noscript, svg, nav, aside, footer, body > header, button, select, rt, [hidden]"
BLOCKS = (
    "address, article, blockquote, br, caption, dd, div, dt, figcaption, h1, h2, h3, h4, h5, h6, hr, li, p, pre, "
    "section, summary, td, th"
)
BLOCK_END = "\0"  # HTML's parser lets this character into no text, so it can mark where a block begins or ends.


def read_document(path: Path, request: Request) -> Iterator[Row]:
    if request.need_target:
        raise InputError(f"{label(path)} is taken as a document, which has no summary. Pairs need a table or JSON.")
    data, encoding = streams.read_bytes(path, streams.RECORD_LIMIT), request.options.encoding
    match suffix_of(path):
        case ".eml":
            text = _of_email(data, path)
        case ".html" | ".htm":
            # A page says what its encoding is, unless the user knows better.
            text = _of_html(data if encoding == "utf-8" else _decoded(data, encoding, path))
            if "\ufffd" in text and "\ufffd".encode() not in data:
                raise streams.undecodable(label(path), encoding)
        case ".md" | ".markdown":
            text = _of_markdown(_decoded(data, encoding, path))
        case _:
            text = _decoded(data, encoding, path)
    yield Row({"file": str(path), "source": text.strip()}, label(path))


def _decoded(data: bytes, encoding: str, path: Path) -> str:
    try:
        return re.sub("\r\n?", "\n", data.decode(encoding).removeprefix("\ufeff"))
    except UnicodeError, LookupError:
        raise streams.undecodable(label(path), encoding) from None


def _of_html(page: bytes | str) -> str:
    """A line for each block."""
    from selectolax.lexbor import LexborHTMLParser

    parser = LexborHTMLParser(page, encoding=True)
    for node in reversed(parser.css(NOT_CONTENT)):  # Inner nodes go before those that hold them.
        node.decompose()
    if not (content := parser.css_first("main") or parser.body):
        return ""
    for node in content.css(BLOCKS):
        node.insert_before(BLOCK_END)
        node.insert_after(BLOCK_END)
    blocks = (" ".join(block.split()) for block in content.text().split(BLOCK_END))
    return "\n".join(filter(None, blocks))


def _of_markdown(text: str) -> str:
    from markdown_it import MarkdownIt

    return _of_html(MarkdownIt().enable(["table", "strikethrough"]).render(FRONT_MATTER.sub("", text)))


def _of_email(data: bytes, path: Path) -> str:
    """The plain body, or else the HTML one."""
    message = email.message_from_bytes(data.removeprefix("\ufeff".encode()).lstrip(), policy=email.policy.default)
    for kind in ("plain", "html"):
        if body := message.get_body([kind]):
            charset = body.get_content_charset("utf-8")
            # Mail programs name these encodings while they write a larger one.
            charset = {"gb2312": "gb18030", "gbk": "gb18030", "us-ascii": "utf-8"}.get(charset, charset)
            payload = body.get_payload(decode=True)
            try:
                text = _decoded(payload if isinstance(payload, bytes) else b"", charset, path)
            except InputError:
                raise InputError(f"The body of {label(path)} is not the {charset} text that it claims to be.") from None
            if text.strip():
                return text if kind == "plain" else _of_html(text)
    return ""
