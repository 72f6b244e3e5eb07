from dataclasses import replace

from contextkit.context import context_for
from contextkit.conversation.conversation import Conversation
from contextkit.conversation.settings import Settings
from contextkit.evaluation.stats.wording import closing_lines
from contextkit.wire import format_named


def test_the_closing_lines_tell_of_one_run_alone(tmp_path):
    settings = Settings.of(format_named("chat"), None, tmp_path, run="first")
    assert "no request was managed" in closing_lines(settings, "stats")[0]
    for run, reported in (("first", 1_000), ("second", 2_000)):
        context = context_for(Conversation(replace(settings, run=run)))
        turn = context.assemble({"model": "gpt-5", "messages": [{"role": "user", "content": "word " * 900}]})
        turn.observe({"usage": {"prompt_tokens": reported, "prompt_tokens_details": {"cached_tokens": 500}}})
    sent, verdict, where = closing_lines(settings, "contextkit stats")
    assert sent == "contextkit: 1 request, 1,000 input tokens (50% from the cache); 0 rewrites, 0 recalls."
    assert "it lost" in verdict and "saved" not in verdict, "our tool's definition was sent for nothing"
    assert "contextkit stats" in where
    assert "2,000 input tokens" in closing_lines(replace(settings, run="second"), "stats")[0]
