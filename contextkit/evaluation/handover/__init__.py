"""The handover test: can a model that sees only one request still answer questions about the whole run?"""
