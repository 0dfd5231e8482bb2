"""Turns the HTML in a cell into text for a model to read."""

import re

_HTML_SIGN = re.compile(r"</(?:ul|ol|li|p|b|i|a|em|strong|div|span|h\d)>|<br ?/?>", re.IGNORECASE)
_TAG_NAME = (
    r"a|abbr|article|aside|b|blockquote|body|br|caption|center|cite|code|col|colgroup|dd|del|details"
    r"|div|dl|dt|em|figcaption|figure|font|footer|h[1-6r]|head|header|html|i|iframe|img|ins|li|mark"
    r"|ol|p|pre|q|s|script|section|small|span|strong|style|sub|summary|sup|table|tbody|td|tfoot|th"
    r"|thead|time|tr|u|ul|wbr|\w+:\w+|\w+(?=\s+[\w:-]+=[\"'])"
)
# A tag's attributes have values, which tells <a href="x"> from "<a limit and ozone >80".
_NOT_A_TAG = re.compile(
    rf"<(?!!|/[a-z]|(?:{_TAG_NAME})"
    r"""(?:\s+(?:[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]+)"""
    r"|allowfullscreen|async|controls|defer|download|hidden|nowrap|reversed))*+\s*/?>)",
    re.IGNORECASE,
)


def has_html(text: str) -> bool:
    """Return whether text holds a tag that plain text would not."""
    return bool(_HTML_SIGN.search(text))


def html_to_text(html: str, *, keep_links: bool = True) -> str:
    """Return HTML as Markdown. A less-than sign that opens no tag is kept.

    >>> html_to_text("<b>Dust</b> <limit and ozone >80")
    '**Dust** <limit and ozone >80'
    """
    from markdownify import markdownify

    return markdownify(
        _NOT_A_TAG.sub("&lt;", html),
        escape_asterisks=False,
        escape_underscores=False,
        bullets="-",
        strip=None if keep_links else ["a", "img"],
    ).strip()
