"""Callers are kept apart, however they authenticate, and keep the namespaces that the release gave them."""

import httpx2
import pytest

from tests.proxy.test_proxy_requests import HELLO, recaller
from tests.wrap.loops import Loop, log_text, reader

REAL_KEY = {"authorization": "Bearer sk-proj-0123456789abcdefghijklmnopqrstuv"}


def ask(proxy, headers):
    return httpx2.post(f"{proxy.url}/v1/chat/completions", json=HELLO, headers=headers, timeout=60)


def namespace(proxy, headers):
    return ask(proxy, headers).headers["contextkit-namespace"]


@pytest.mark.parametrize("placeholder", [{}, {"authorization": "Bearer unused"}])
@pytest.mark.parametrize("header", ["Ocp-Apim-Subscription-Key", "cookie", "x-auth-token", "x-tenant", "x-badge"])
def test_other_credentials_separate_callers(proxy, provider, header, placeholder):
    first, again, second = (namespace(proxy, placeholder | {header: f"id={value}"}) for value in "aab")

    assert first == again
    assert len({first, second, namespace(proxy, placeholder)}) == 3


def test_such_a_caller_alone_recalls_its_text_and_pays_for_its_summaries(proxy, provider, key):
    own = {"authorization": "Bearer unused", "ocp-apim-subscription-key": key}
    provider.model = reader(30)
    Loop(proxy.client("chat", api_key="unused", default_headers=own), "chat").run(lambda path: log_text(path, 30))
    assert all(own.items() <= seen.headers.items() for seen in provider.requests)
    assert [seen for seen in provider.requests if not seen.tools]
    provider.model = reader(7)
    Loop(proxy.client("chat", api_key="unused", default_headers=own), "chat").run()
    provider.model = recaller

    assert "marmalade" in ask(proxy, own).text
    assert "marmalade" not in ask(proxy, own | {"ocp-apim-subscription-key": "another"}).text
    assert "known by its cookies and by the headers" in proxy.log
    assert key not in proxy.log


@pytest.mark.parametrize(
    ("headers", "released"),
    [
        ({}, "no-key"),
        ({"cookie": "AWSALB=1; __cf_bm=2", "idempotency-key": "3", "x-request-id": "4"}, "no-key"),
        ({"authorization": "Bearer ollama"}, "key-10894a7864a4e9e994c031ef9dfeda81"),
        (REAL_KEY | {"cookie": "session=1", "helicone-auth": "2"}, "key-880441d642a7bcb95b8f7bca4d98032f"),
    ],
)
def test_released_namespaces_stay(proxy, provider, headers, released):
    assert namespace(proxy, headers) == released


def test_keyless_callers_with_an_unknown_header_are_warned_of(proxy, provider):
    assert namespace(proxy, {"x-floor": "3"}) == "no-key"
    assert "count as one, and share ids and memory" in proxy.log
    assert "sent x-floor. If that says who it is, restart with --key-header" in proxy.log


@pytest.mark.parametrize("placeholder", [{}, {"authorization": "Bearer unused"}])
def test_callers_with_nothing_but_an_address_are_kept_apart_by_it(proxy, provider, placeholder):
    def namespaces(headers):
        return [namespace(proxy, headers | {"x-forwarded-for": f"192.0.2.{last}"}) for last in (1, 1, 2)]

    first, again, second = namespaces(placeholder)

    assert first == again
    assert len({first, second, namespace(proxy, placeholder)}) == 3
    assert "kept apart by its address" in proxy.log
    for told in (REAL_KEY, placeholder | {"contextkit-namespace": "shop"}, placeholder | {"x-badge": "7"}):
        assert set(namespaces(told)) == {namespace(proxy, told)}
