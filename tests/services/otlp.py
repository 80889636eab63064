"""Decodes an OTLP request into a flat list of points or records, and refuses what the definitions do not allow."""

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE


def parse(kind, data):
    # A known number with the wrong wire type counts as unknown too.
    request = kind.FromString(data)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has unknown fields"
    return request


def plain(value):
    kind = value.WhichOneof("value")
    return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)


def attributes(owner):
    found = {each.key: plain(each.value) for each in owner.attributes}
    assert len(found) == len(owner.attributes), f"an attribute is repeated in {found}"
    return found


def points(metrics):
    seen = set()
    for metric in metrics:
        kind = metric.WhichOneof("data")
        data = getattr(metric, kind)
        if kind == "sum":
            assert data.aggregation_temporality == AGGREGATION_TEMPORALITY_CUMULATIVE, metric.name
            kind = "counter" if data.is_monotonic else "updown"
        for point in data.data_points:
            labels = attributes(point)
            series = (metric.name, frozenset(labels.items()))
            assert series not in seen, f"{series} is repeated"
            seen.add(series)
            assert kind == "gauge" or 0 < point.start_time_unix_nano <= point.time_unix_nano, series
            value = getattr(point, point.WhichOneof("value"))
            time = point.time_unix_nano / 1e9
            yield {"name": metric.name, "kind": kind, "unit": metric.unit, "time": time, "value": value, **labels}


def records(logs):
    for record in logs:
        yield {
            "body": plain(record.body),
            "severity": SeverityNumber.Name(record.severity_number).removeprefix("SEVERITY_NUMBER_"),
            "time": record.time_unix_nano / 1e9,
            **attributes(record),
        }


def decode(path, data):
    if path == "/v1/metrics":
        [part] = parse(ExportMetricsServiceRequest, data).resource_metrics
        found = points(metric for scope in part.scope_metrics for metric in scope.metrics)
        return {"resource": attributes(part.resource), "points": list(found)}
    assert path == "/v1/logs", path
    [part] = parse(ExportLogsServiceRequest, data).resource_logs
    found = records(record for scope in part.scope_logs for record in scope.log_records)
    return {"resource": attributes(part.resource), "records": list(found)}
