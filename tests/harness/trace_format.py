"""The rules of Chrome's Trace Event format, for the kinds of event that ipusim writes."""

import json
from collections import defaultdict

FIELDS = {
    "M": {"name": str, "args": dict},
    "X": {"name": str, "cat": str, "dur": int | float},
    "C": {"name": str, "args": dict},
    "s": {"name": str, "cat": str, "id": int},
    "f": {"name": str, "cat": str, "id": int, "bp": str},
}
METADATA = {"process_name": "name", "thread_name": "name", "thread_sort_index": "sort_index"}


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def _nanoseconds(event):
    start = round(event["ts"] * 1000)
    return start, start + round(event.get("dur", 0) * 1000)


class Trace:
    """Reading a file checks it."""

    def __init__(self, path):
        file = json.loads(path.read_text(encoding="utf-8"), parse_constant=_refuse)
        self.events, self.notes = file["traceEvents"], file["otherData"]
        for event in self.events:
            fields = {"ts": int | float, "pid": int, "tid": int, **FIELDS[event["ph"]]}
            assert all(isinstance(event[key], kind) for key, kind in fields.items()), event
            assert event["ts"] >= 0 and event.get("dur", 0) >= 0
        assert all(METADATA[event["name"]] in event["args"] for event in self.of("M"))
        named = [event for event in self.of("M") if event["name"] == "thread_name"]
        self._names = {(event["pid"], event["tid"]): event["args"]["name"] for event in named}
        assert len(self._names) == len(named)

        self.tracks = {(chip, name): [] for (chip, _), name in self._names.items()}
        for event in self.of("X"):
            self.tracks[self.track_of(event)].append(event)
        self._check_nesting()
        self._check_flows()
        self._check_counters()

    def of(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def track_of(self, event):
        return event["pid"], self._names[event["pid"], event["tid"]]

    def counter(self, name, chip=0):
        return [e["args"] for e in self.of("C") if (e["name"], e["pid"]) == (name, chip)]

    def flows(self):
        return list(zip(self.of("s"), self.of("f"), strict=True))

    def slices_at(self, event):
        moment = _nanoseconds(event)[0]
        spans = ((piece, *_nanoseconds(piece)) for piece in self.tracks[self.track_of(event)])
        return [piece for piece, start, end in spans if start <= moment <= end]

    def _check_nesting(self):
        for slices in self.tracks.values():
            open_ends = []
            for start, end in sorted(map(_nanoseconds, slices), key=lambda s: (s[0], -s[1])):
                while open_ends and open_ends[-1] <= start:
                    open_ends.pop()
                assert not open_ends or end <= open_ends[-1]
                open_ends.append(end)

    def _check_flows(self):
        assert len({start["id"] for start in self.of("s")}) == len(self.of("s"))
        for start, end in self.flows():
            assert all(start[key] == end[key] for key in ("id", "name", "cat"))
            assert start["ts"] <= end["ts"]
            assert self.slices_at(start) and self.slices_at(end)

    def _check_counters(self):
        times = defaultdict(list)
        for event in self.of("C"):
            assert all(type(value) is int for value in event["args"].values())
            times[event["pid"], event["name"]].append(event["ts"])
        assert all(series == sorted(series) for series in times.values())
