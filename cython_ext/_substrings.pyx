# cython: language_level=3, boundscheck=False, wraparound=False
"""The native twin of contextkit.history.substrings.

A bit is set for every run of eight characters in the wholes. Only a text whose sampled runs are all there is searched for.
"""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport uint8_t, uint64_t

cdef extern from "Python.h":
    Py_UCS4* characters_of "PyUnicode_AsUCS4Copy"(object) except NULL
    unsigned int character_at "PyUnicode_ReadChar"(object, Py_ssize_t)

cdef enum:
    RUN = 8
    SAMPLES = 6
    SLOT_BITS = 20


cdef inline size_t slot_of(uint64_t run) noexcept:
    return run * 0x9E3779B97F4A7C15ULL >> (64 - SLOT_BITS)


cdef int note_runs(str whole, uint8_t* seen) except -1:
    cdef Py_UCS4* characters = characters_of(whole)
    cdef uint64_t run = 0
    cdef Py_ssize_t at
    for at in range(len(whole)):
        run = run << 8 | <uint8_t> characters[at]
        seen[slot_of(run) >> 3] |= 1 << (slot_of(run) & 7)
    PyMem_Free(characters)
    return 0


cdef bint may_be_there(str text, const uint8_t* seen) except -1:
    cdef Py_ssize_t last = len(text) - RUN, sample, start, at
    cdef uint64_t run = 0
    for sample in range(SAMPLES if last >= 0 else 0):
        start = last - last * sample // (SAMPLES - 1)  # texts differ most at their ends
        for at in range(start, start + RUN):
            run = run << 8 | <uint8_t> character_at(text, at)
        if not seen[slot_of(run) >> 3] >> (slot_of(run) & 7) & 1:
            return False
    return True


cdef bint is_within(str text, list wholes) except -1:
    for whole in wholes:
        if text in <str> whole:
            return True
    return False


def contained(list texts not None, list wholes not None):
    cdef uint8_t* seen = <uint8_t*> PyMem_Calloc(1 << SLOT_BITS - 3, 1)
    if seen == NULL:
        raise MemoryError
    try:
        for whole in wholes:
            note_runs(whole, seen)
        return [text is not None and may_be_there(text, seen) and is_within(text, wholes) for text in texts]
    finally:
        PyMem_Free(seen)
