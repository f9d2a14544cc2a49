"""Writes counts in Prometheus's text format."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from tolka.server.metrics.families import BUCKETS, FAMILIES, SUM, Family, Key

_BOUNDS = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]


def exposition(totals: Mapping[Key, float]) -> bytes:
    return generate_latest(_Totals(totals))


class _Totals(Collector):
    def __init__(self, totals: Mapping[Key, float]) -> None:
        self._samples: defaultdict[str | int, dict[Key, float]] = defaultdict(dict)
        for key, value in totals.items():
            self._samples[key[0]][key[1:]] = value

    def collect(self) -> Iterator[Metric]:
        for name, family in FAMILIES.items():
            build = _histogram if family.kind == "histogram" else _plain
            yield build(f"tolka_{name}", family, self._samples[name])


def _plain(name: str, family: Family, samples: Mapping[Key, float]) -> Metric:
    kind = CounterMetricFamily if family.kind == "counter" else GaugeMetricFamily
    metric = kind(name, family.help, labels=family.labels)
    for labels, value in sorted(samples.items()):
        metric.add_metric(list(map(str, labels)), value)
    return metric


def _histogram(name: str, family: Family, samples: Mapping[Key, float]) -> Metric:
    metric = HistogramMetricFamily(name, family.help, labels=family.labels)
    for labels in sorted({key[:-1] for key in samples}):
        counts = accumulate(samples.get((*labels, index), 0) for index in range(len(_BOUNDS)))
        metric.add_metric(list(map(str, labels)), list(zip(_BOUNDS, counts, strict=True)), samples[*labels, SUM])
    return metric
