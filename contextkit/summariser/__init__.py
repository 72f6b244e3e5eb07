"""Asks a model for notes on the steps that leave, and checks them against the originals."""

from contextkit.summariser.caller import Bill, Metered, callers_loop
from contextkit.summariser.extension import AnsweredRequest, NotExtended, Send
from contextkit.summariser.summariser import SMALLEST_WINDOW, Summariser

__all__ = ["SMALLEST_WINDOW", "AnsweredRequest", "Bill", "Metered", "NotExtended", "Send", "Summariser", "callers_loop"]
