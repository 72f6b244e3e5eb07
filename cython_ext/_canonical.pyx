# cython: language_level=3, boundscheck=False, wraparound=False
"""The native twin of contextkit.wire.canonical. Stored hashes depend on every byte that it writes."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

cdef enum:
    MAX_DEPTH = 128
    LONGEST_ESCAPE = 6

cdef uint8_t[256] WIDTH
cdef char[256][LONGEST_ESCAPE] SPELLING
cdef bytes _spelled
_SHORT = {8: b"\\b", 9: b"\\t", 10: b"\\n", 12: b"\\f", 13: b"\\r", 34: b'\\"', 92: b"\\\\"}
for _byte in range(256):
    _spelled = _SHORT.get(_byte) or (b"\\u%04x" % _byte if _byte < 32 else bytes([_byte]))
    WIDTH[_byte] = len(_spelled)
    memcpy(SPELLING[_byte], <char*> _spelled, len(_spelled))


cdef bytes escaped(str text):
    cdef bytes encoded = text.encode("utf-8", "surrogatepass")
    cdef const uint8_t* data = encoded
    cdef Py_ssize_t at, length = len(encoded), size = 0
    for at in range(length):
        size += WIDTH[data[at]]
    if size == length:
        return encoded
    cdef bytes spelled = PyBytes_FromStringAndSize(NULL, size)
    cdef char* out = spelled
    for at in range(length):
        if WIDTH[data[at]] == 1:
            out[0] = data[at]
            out += 1
        else:
            memcpy(out, SPELLING[data[at]], WIDTH[data[at]])
            out += WIDTH[data[at]]
    return spelled


cdef int write(value, list parts, int depth, otherwise) except -1:
    cdef bytes before
    if type(value) is str:
        parts += (b'"', escaped(value), b'"')
    elif type(value) is list and value and depth < MAX_DEPTH:
        before = b"["
        for inner in <list> value:
            parts.append(before)
            write(inner, parts, depth + 1, otherwise)
            before = b","
        parts.append(b"]")
    elif type(value) is dict and value and depth < MAX_DEPTH and all(type(key) is str for key in <dict> value):
        before = b'{"'
        for key in sorted(value):
            parts += (before, escaped(key), b'":')
            write(value[key], parts, depth + 1, otherwise)
            before = b',"'
        parts.append(b"}")
    else:
        parts.append(otherwise(value))
    return 0


def canonical_json(value, otherwise):
    """`otherwise` writes whatever is not a string, or a list or dict with something in it."""
    cdef list parts = []
    write(value, parts, 0, otherwise)
    return b"".join(parts)
