"""Keeps secrets out of what is stored, indexed or summarised."""

from contextkit.redaction.echoes import hiding_echoes
from contextkit.redaction.messages import read_redacted, redacted_message, redacted_value
from contextkit.redaction.redactor import Redactor, redactor

__all__ = ["Redactor", "hiding_echoes", "read_redacted", "redacted_message", "redacted_value", "redactor"]
