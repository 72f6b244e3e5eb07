"""Text that travels encoded: as base64, or in a data URL."""

import binascii
import codecs
import re
from collections.abc import Callable
from urllib.parse import quote, unquote

Change = Callable[[str], str]

_BASE64_URL = re.compile(r"(data:([^,\s]{0,200});base64,)([A-Za-z0-9+/]*+(?:\r?\n[A-Za-z0-9+/]{60,}+)*+=*)")
_WHOLE_BASE64_URL = re.compile(r"(data:([^,]{0,200});base64,)([\w+/=\r\n]*)")
_PERCENT_URL = re.compile(r"(data:[\w.+/;=-]{0,200},)(\S*%\S*)")
_NOT_TEXT = re.compile(r"image/(?!svg)|audio/|video/|application/pdf")


def is_base64_url(text: str) -> bool:
    return bool(_WHOLE_BASE64_URL.fullmatch(text))


def with_data_urls(text: str, change: Change) -> str:
    """The text, with that inside each of its data URLs changed."""

    def changed(url: re.Match[str]) -> str:
        return url[1] + with_base64(url[3], url[2], change)

    if "data:" not in text:
        return text
    if whole := _WHOLE_BASE64_URL.fullmatch(text):
        return changed(whole)
    if whole := _PERCENT_URL.fullmatch(text):
        inner = unquote(whole[2], errors="surrogateescape")
        return text if (new := change(inner)) == inner else whole[1] + quote(new, errors="surrogateescape")
    return _BASE64_URL.sub(changed, text)


def with_base64(payload: str, media_type: str, change: Change) -> str:
    """The content decides whether it is text, since hosts send much of that as `application/octet-stream`."""
    if _NOT_TEXT.match(media_type):
        return payload
    try:
        data = binascii.a2b_base64(payload + "==")
    except ValueError:
        return payload
    text, encoding = _decoded(data)
    if text.startswith("%PDF") or "\0" in text or (new := change(text)) == text:
        return payload
    return binascii.b2a_base64(new.encode(encoding), newline=False).decode()


def _decoded(data: bytes) -> tuple[str, str]:
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        return data.decode("latin-1"), "latin-1"  # any older code page comes back byte for byte
