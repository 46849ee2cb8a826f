"""Holds the audit against real Lance, on the tables that the grids and the fuzzer leave after a cleanup.

Run it with the Python of the pylance that is to write and read them. `left_tables.py` says which tables are wrong.
Each table on which the two disagree must be in `verify_known.json`, under the release and a reason, as one of these:

    "missed"             a query is wrong, and the audit says clean
    "VERDICT: CHECK..."  no query is wrong, and the audit does not say clean
    "unjudged"           Lance cannot tell
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import lance
import left_tables
from left_tables import Truth
from suite import expect, output

AREAS = ["ownership/", "commit/", "time/", "schema/", "search/", "query/", "analyzer/", "recovery/"]
KNOWN = Path(__file__).with_name("verify_known.json")
UNEXPLAINED = "Not explained yet."


class Audited(NamedTuple):
    verdict: str
    findings: list[dict[str, Any]]


class Difference(NamedTuple):
    entry: str
    details: list[str]


def audit(work: Path, names: list[str], *options: str) -> dict[str, Audited]:
    # A branch is audited with its table.
    tops = sorted({str(work / name.split("/tree/")[0]) for name in names})
    found: dict[str, Audited] = {}
    for start in range(0, len(tops), 2000):
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "report.json")
            arguments = [*tops[start : start + 2000], "--reader", f"pylance:{sys.executable}", "--json", str(file)]
            output("audit", *arguments, *options, codes=(0, 1, 2))
            if not file.exists():  # A wrong option exits with 2 as well. This shows the message.
                output("audit", *arguments, *options, codes=())
            report = json.loads(file.read_text())
        found |= {it["table"]: Audited(it["verdict"], []) for it in report["tables"] if not it.get("tag")}
        for finding in report["findings"]:
            found[finding["table"]].findings.append(finding)
    return {name: found[str(work / name)] for name in names}


def describe(made: list[Truth], truths: dict[str, Truth]) -> None:
    print(f"pylance {lance.__version__} played {len(made)} histories, which left {len(truths)} tables")
    failures = Counter((step["status"], step["step"]) for history in made for step in history["failed"])
    for (status, step), number in sorted(failures.items()):
        print(f"    {status}: {number} of {step}")
    judged = [truth for truth in truths.values() if "unjudged" not in truth]
    print(f"{len(truths) - len(judged)} cannot be judged, and {sum(not it['indexes'] for it in judged)} have no index")
    asked, unanswered = (sum(truth[count] for truth in judged) for count in ("asked", "unanswered"))
    print(f"{asked} queries were asked, and on {unanswered} of them the scan fails too")


def compare(work: Path, truths: dict[str, Truth]) -> dict[str, Difference]:
    found = {name: Difference("unjudged", [it["unjudged"]]) for name, it in truths.items() if "unjudged" in it}
    judged = [name for name in truths if name not in found]
    stored = [name for name in judged if truths[name]["stored"]]
    reader = [name for name in judged if truths[name]["reader"] and not truths[name]["stored"]]
    sound = [name for name in judged if not truths[name]["stored"] and not truths[name]["reader"]]
    audited = audit(work, judged)
    clean = {name for name in judged if audited[name].verdict == "clean"}
    by_metadata = audit(work, stored, "--no-verify").values()
    plain = sum(any(finding["severity"] == "error" for finding in it.findings) for it in by_metadata)
    for names, what in (
        (stored, f"are stored wrongly, of which --no-verify gives an error on {plain}"),
        (reader, "others are read wrongly even after a rebuild"),
        (sound, "answer every query rightly"),
    ):
        verdicts = Counter({"clean": 0})
        verdicts.update(audited[name].verdict for name in names)
        print(f"{len(names)} {what}: {dict(verdicts)}")

    for name in clean - {*sound}:
        wrong = truths[name]["stored"] or truths[name]["reader"]
        found[name] = Difference("missed", [wrong, *map(line, audited[name].findings)])
    for name in {*sound} - clean:
        verdict, findings = audited[name]
        checks = {it["check"] for it in findings if it["severity"] != "note" or it["evidence"] == "unchecked"}
        found[name] = Difference(" ".join([f"{verdict}:", *sorted(checks)]), [*map(line, findings)])
    return found


def line(finding: dict[str, Any]) -> str:
    return "{severity} {check} ({evidence}): {message}".format(**finding)


def hold_against_list(found: dict[str, Difference], tables: set[str], update: bool) -> None:
    """`tables` are the histories' own. The names of their branches and clones begin with theirs."""
    known = json.loads(KNOWN.read_text())
    groups: dict[str, dict[str, str]] = known.setdefault(lance.__version__, {})
    listed = {(name, entry): reason for reason, group in groups.items() for name, entry in group.items()}
    now = {(name, difference.entry) for name, difference in found.items()}
    stale = sorted(it for it in listed if it not in now and it[0].split("/")[0].removesuffix(".clones") in tables)
    kept = dict.fromkeys(now, UNEXPLAINED) | {it: reason for it, reason in listed.items() if it not in stale}
    unexplained = sorted(it for it, reason in kept.items() if reason == UNEXPLAINED)

    for reason, number in Counter(kept[it] for it in sorted(now)).items():
        print(f"    {number}: {reason}")
    for name, entry in unexplained:
        print(f"not explained: {name}: {entry}", *(found[name].details if name in found else []), sep="\n    ")
    for name, entry in stale:
        print(f"no longer so: {name}: {entry} ({listed[name, entry]})")
    if update:
        groups.clear()
        for (name, entry), reason in kept.items():
            groups.setdefault(reason, {})[name] = entry
        KNOWN.write_text(json.dumps(known, indent=2, sort_keys=True, ensure_ascii=False) + "\n")
    faults = {"not explained": len(unexplained), "no longer so": 0 if update else len(stale)}
    expect(f"the audit agrees with Lance, but for {KNOWN.name}", {kind: n for kind, n in faults.items() if n}, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("filters", nargs="*", default=AREAS, help="the cases to take")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth table of the cases")
    parser.add_argument("--histories", type=int, default=2000, help="of the fuzzer")
    parser.add_argument("--work", type=Path, help="keep the tables here, and use those that are there")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="processes that make tables")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--make-only", action="store_true", help="stop before the audit")
    mode.add_argument("--update", action="store_true", help=f"rewrite the entries of these tables in {KNOWN.name}")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        histories = left_tables.of_cases(work, options.filters)[:: options.every]
        histories += left_tables.of_fuzzer(options.histories)
        made = left_tables.make(histories, work, options.jobs)
        truths = {name: truth for history in made for name, truth in history["tables"].items()}
        describe(made, truths)
        expect("most histories leave a table", 2 * len(truths) > len(histories), True)
        if not options.make_only:
            hold_against_list(compare(work, truths), {it.table(work).name for it in histories}, options.update)


if __name__ == "__main__":
    main()
