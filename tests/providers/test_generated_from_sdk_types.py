"""Whatever the strict server accepts unwrapped, it accepts wrapped. Set CONTEXTKIT_SEEDS for more stories."""

import json
import os

import pytest

import contextkit
from tests.providers import anthropic_scenes, chat_scenes, responses_scenes
from tests.providers.story import Story
from tests.support.provider import Provider, faults
from tests.support.provider_rules import blocks_of
from tests.support.sdk_types import conforms

SCENES = {"anthropic": anthropic_scenes, "chat": chat_scenes, "responses": responses_scenes}
SEEDS = range(int(os.environ.get("CONTEXTKIT_SEEDS", 2)))
WINDOW = 6000
POLICY = contextkit.Policy.model_validate(
    {"offload": {"threshold_tokens": 300}, "compaction": {"strategy": {"reasoning": "extractive"}}}
)


def scenes_of(module):
    return [value for value in vars(module).values() if hasattr(value, "types")]


@pytest.mark.parametrize("format", SCENES)
def test_every_type_in_the_installed_sdk_is_covered(format):
    covered = {name for scene in scenes_of(SCENES[format]) for name in scene.types}
    assert set(SCENES[format].SHAPES) - covered == set(), (
        "Find its rule (docs/reference/providers.md), and give it a scene."
    )


def send(client, format, history):
    if format == "anthropic":
        return client.messages.create(model="claude-sonnet-4-5", max_tokens=200, messages=history)
    if format == "chat":
        return client.chat.completions.create(model="gpt-5", max_tokens=200, messages=history)
    return client.responses.create(model="gpt-5", max_output_tokens=200, input=history)


def steer(context, story):
    """So that cuts and pins fall at every kind of place."""
    if story.random.random() < 0.3:
        context.compact(before=max(len(story.history) + story.random.randint(-4, 4), 0))
    if story.random.random() < 0.15:
        context.pin(f"Remember {story.id()}.")


def misshapen(history, shapes):
    """What has a type that the SDK knows, and not that type's shape."""
    parts = [part for message in history for part in (message, *blocks_of(message))]
    known = (part for part in parts if part.get("type") in shapes)
    return [part for part in known if not any(conforms(part, shape) for shape in shapes[part["type"]])]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("format", SCENES)
def test_a_request_that_is_accepted_unwrapped_is_accepted_wrapped(format, seed, tmp_path):
    module, events = SCENES[format], []
    story = Story(module.SHAPES, seed)
    scenes = [scene for scene in scenes_of(module) if set(scene.types) <= set(module.SHAPES)]
    scenes = [*scenes, *story.random.choices(scenes, k=max(18 - len(scenes), 4))]
    story.random.shuffle(scenes)
    story.history += module.opening(story)
    with Provider(window=WINDOW) as provider:
        options = {"root": tmp_path, "window": WINDOW, "policy": POLICY, "after_rewrite": events.append}
        client = contextkit.wrap(provider.client(format), **options)
        for added in (added for scene in scenes for added in scene(story)):
            story.history += added
            assert faults({"input" if format == "responses" else "messages": story.history}, format) == []
            steer(contextkit.context_of(send(client, format, story.history)), story)

            assert provider.rejected == []
            sent = provider.requests[-1].history
            as_given = misshapen(story.history, module.SHAPES)
            assert [part for part in misshapen(sent, module.SHAPES) if part not in as_given] == []
            assert "never returned a result" not in json.dumps(sent)
    assert sum(event.kind in ("compacted", "reset") for event in events) >= 1
