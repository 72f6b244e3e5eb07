import itertools

import pytest

from tests.proxy.running import RunningProxy
from tests.support.provider import FORMATS, Provider

OPERATORS_KEYS = {"ANTHROPIC_API_KEY": "operator", "ANTHROPIC_AUTH_TOKEN": "operator", "OPENAI_API_KEY": "operator"}
numbers = itertools.count()


@pytest.fixture(params=FORMATS)
def format(request):
    return request.param


@pytest.fixture(scope="package")
def upstream():
    with Provider(window=8000) as provider:
        yield provider


@pytest.fixture(scope="package")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    (folder / "PLAN.md").write_text("- [ ] the operator's private plan\n")
    return folder


@pytest.fixture(scope="package")
def proxy(upstream, root):
    environment = OPERATORS_KEYS | {"OPENAI_ORG_ID": "operator", "ANTHROPIC_CUSTOM_HEADERS": "x-team: operator"}
    with RunningProxy(
        upstream.url, root, "--window", "8000", "--max-body-mb", "1", "--key-header", "X-Badge", environment=environment
    ) as running:
        yield running


@pytest.fixture
def provider(upstream):
    """The upstream, with nothing seen yet. A test gives it a `model`."""
    upstream.requests.clear()
    upstream.model = lambda seen: "ok"
    return upstream


@pytest.fixture
def key():
    """A key, and so a namespace, that no other test has."""
    return f"sk-secret-{next(numbers)}"
