"""Runs a wrapped loop under OpenTelemetry's SDK, and prints what was exported. A process can set up the SDK once."""

import json
import sys

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import contextkit
from tests.support.provider import Provider, Say
from tests.wrap.loops import Loop, reader

root = sys.argv[1]
contextkit.Context("chat", root=root).assemble({"messages": [{"role": "user", "content": "Before the SDK is set."}]})

readings, spans, tracing = InMemoryMetricReader(), InMemorySpanExporter(), TracerProvider()
metrics.set_meter_provider(MeterProvider([readings]))
tracing.add_span_processor(SimpleSpanProcessor(spans))
trace.set_tracer_provider(tracing)

rewrites = []
with Provider(reader(7), window=8_000) as provider, trace.get_tracer("host").start_as_current_span("job"):
    options = {"window": 8_000, "namespace": "acme", "conversation": "ticket-7", "after_rewrite": rewrites.append}
    loop = Loop(contextkit.wrap(provider.client("chat"), root=root, summarizer=lambda prompt: "no", **options), "chat")
    loop.run()
    script = iter([Say(calls=[("recall", {"query": "password hint of log0"})]), "Found."])
    provider.model = lambda seen: next(script)
    loop.say("Go on.")
    loop.run()

exported = json.loads(readings.get_metrics_data().to_json())["resource_metrics"][0]["scope_metrics"]
result = {
    "metrics": {
        each["name"]: each["data"]["data_points"]
        for scope in exported
        if scope["scope"]["name"] == "contextkit"
        for each in scope["metrics"]
    },
    "spans": [json.loads(span.to_json()) for span in spans.get_finished_spans()],
    "sent": [seen.tokens for seen in provider.requests],
    "rewrites": len(rewrites),
}
print(json.dumps(result))
