# cython: language_level=3, boundscheck=False, wraparound=False
"""The native twin of contextkit.planning.sections.working_set.scan."""

from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcmp

cdef extern from "Python.h":
    const char* utf8_of "PyUnicode_AsUTF8AndSize"(object, Py_ssize_t*) except NULL

cdef enum:
    MIN_CHARS = 5
    MAX_CHARS = 200
    LOWER = 1
    UPPER = 2
    DIGIT = 4
    UNDERSCORE = 8
    SEPARATOR = 16
    HYPHEN = 32
    LETTER = LOWER | UPPER
    WORD = LETTER | DIGIT | UNDERSCORE

cdef unsigned char classes[256]
for characters, kind in (
    (b"abcdefghijklmnopqrstuvwxyz", LOWER),
    (b"ABCDEFGHIJKLMNOPQRSTUVWXYZ", UPPER),
    (b"0123456789", DIGIT),
    (b"_", UNDERSCORE),
    (b"./", SEPARATOR),
    (b"-", HYPHEN),
):
    for character in characters:
        classes[character] = kind


# By the classes of two neighbours: whether they alone make a run look like code.
cdef uint8_t telling[HYPHEN + 1][HYPHEN + 1]
for first, second in ((LOWER, UPPER), (LOWER, DIGIT), (UPPER, DIGIT), (DIGIT, LOWER), (DIGIT, UPPER)):
    telling[first][second] = 1

cdef uint8_t commonness[256]
for rank, character in enumerate("zqjxkwvybgh_.fmpudclrsnoiate"):
    commonness[ord(character)] = rank + 1


cdef bint is_name(const unsigned char* run, Py_ssize_t length) noexcept nogil:
    """Without branches, which no processor could predict."""
    cdef unsigned char before = 0, this, after = classes[run[0]], seen = after, code_like = 0
    cdef Py_ssize_t at
    for at in range(1, length):
        this, after = after, classes[run[at]]
        seen |= after
        code_like |= telling[this][after]
        code_like |= (before & WORD != 0) & (this & (UNDERSCORE | SEPARATOR) != 0) & (after & WORD != 0)
        before = this
    return code_like and seen & LETTER


def names_in(str text):
    cdef bytes encoded = text.encode("utf-8", "surrogatepass")
    cdef const unsigned char* data = encoded
    cdef Py_ssize_t at = 0, start, stop, length = len(encoded)
    cdef dict found = {}
    while at + MIN_CHARS <= length:
        start, at = at, at + MIN_CHARS - 1
        if not classes[data[at]]:  # no run that is long enough can begin up to here
            at += 1
            continue
        stop = at
        while stop > start and classes[data[stop - 1]]:
            stop -= 1
        start = stop
        while classes[data[at]]:  # The NUL that ends every bytes object stops this.
            at += 1
        stop = at
        while stop > start and classes[data[stop - 1]] & (SEPARATOR | HYPHEN):
            stop -= 1
        if MIN_CHARS <= stop - start <= MAX_CHARS and is_name(data + start, stop - start):
            found[(<const char*> data)[start:stop].decode("ascii")] = None
        at += 1
    return list(found)


def places_of(str name not None, str text not None, Py_ssize_t most):
    """The C library finds one byte far faster than Python finds a word, so this looks for the name's rarest."""
    cdef list places = []
    cdef Py_ssize_t at = -1, size, length, rarest = 0
    if not (name and name.isascii() and text.isascii()):
        while len(places) < most and (at := text.find(name, at + 1)) >= 0:
            places.append(at)
        return places
    cdef const char* wanted = utf8_of(name, &size)
    cdef const char* data = utf8_of(text, &length)
    cdef const char* found
    for at in range(size):
        if commonness[<uint8_t> wanted[at]] < commonness[<uint8_t> wanted[rarest]]:
            rarest = at
    at = 0
    while at + size <= length and most > 0:
        found = <const char*> memchr(data + at + rarest, wanted[rarest], length - size - at + 1)
        if found == NULL:
            break
        at = found - data - rarest
        if data[at] == wanted[0] and memcmp(data + at, wanted, size) == 0:
            places.append(at)
            most -= 1
        at += 1
    return places
