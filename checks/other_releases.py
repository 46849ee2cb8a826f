"""`audit` and `upgrade` on tables that one release wrote and another reads."""

from __future__ import annotations

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from suite import coded_result, expect, python_of

OLD, NEW = "lancedb@0.30.2", "lancedb@0.42.1"
# The function that makes a table, its writer, its reader, and the errors that the audit must give.
AUDITS = [
    ("overtaken_codes", "6.0.0", "15.0.0", {"wrong-entries"}),
    ("overtaken_spanish", "6.0.0", "6.0.0", {"wrong-entries"}),
    ("remap_deferred", "7.0.0", "7.0.0", {"wrong-answers"}),
    ("graph_under_dot", "7.0.0", "7.0.0", {"wrong-answers", "broken-graph"}),
    ("graph_under_dot", "10.0.0", "10.0.0", set()),
    ("upserted_under_codes", "4.0.0", "4.0.0", {"index-vanished"}),
    ("tagged_stems", "10.0.0", "15.0.0", {"other-stemmer"}),
    ("tagged_stems", "10.0.0", None, set()),
    ("short_words", "10.0.0", "15.0.0", set()),
]


def under(release: str, function: str, table: Path) -> Any:
    command: list[str | Path] = [python_of(release), Path(__file__).with_name("old_tables.py"), function, table]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def checks(findings: list[dict[str, Any]]) -> set[str]:
    return {it["check"] for it in findings if it["severity"] != "note" and it["evidence"] == "shown"}


def audits(folder: Path) -> None:
    for number, (function, writer, reader, wanted) in enumerate(AUDITS):
        under(f"pylance@{writer}", function, table := folder / f"{number}.lance")
        code, found = coded_result("audit", str(table), *(["--reader", reader] if reader else []))
        what = f"{function} of {writer}, read by {reader or 'its writer'}"
        expect(what, (code, checks(found["findings"])), (int(bool(wanted)), wanted))


def tag(table: Path) -> None:
    under("pylance@10.0.0", "tagged_stems", table)
    under("pylance@15.0.0", "rebuilt_text", table)
    verdicts = {it.get("tag"): it["verdict"] for it in coded_result("audit", str(table))[1]["tables"]}
    expect("a tag is judged for the table's reader", verdicts, {None: "clean", "live": "unsafe"})


def upgrade(table: Path, old: str = OLD, new: str = NEW) -> tuple[int, dict[str, Any]]:
    return coded_result("upgrade", "--from", old, "--to", new, str(table))


def german(table: Path) -> None:
    under(OLD, "german", table)
    expect("the upgrade loses German words", [under(it, "teachers", table) for it in (OLD, NEW)], [50, 0])
    code, plan = upgrade(table)
    expect("and `upgrade` says so", (code, checks(plan["findings"])), (1, {"other-stemmer"}))
    [call] = [step["remedy_lancedb"] for step in plan["steps"] if step.get("remedy_lancedb")]
    subprocess.run([python_of(NEW), "-c", f"import lancedb\n{call}"], check=True)
    expect("its step mends that", under(NEW, "teachers", table), 50)
    code, found = coded_result("audit", str(table), "--adapter", NEW)
    expect("and LanceDB's answers are checked", (code, found["tables"][0]["queries"] > 0), (0, True))


def tantivy(table: Path) -> None:
    under(OLD, "beside_tantivy", table)
    code, plan = upgrade(table)
    expect("a Tantivy index stops an upgrade", (code, "_indices/fts" in json.dumps(plan["steps"])), (1, True))


def stop_words(table: Path) -> None:
    under("pylance@7.0.0", "unstemmed", table)
    [change] = upgrade(table, "7.0.0", "15.0.0")[1]["changes"]
    expect("new stop words are named", '"about", "very"' in change["message"], True)


def going_back(table: Path) -> None:
    under(OLD, "stable_btree", table)
    [way] = upgrade(table)[1]["going_back"]
    expect("going back is foretold", "refuses to append, and deletes the index" in way["message"], True)
    under(NEW, "rebuilt_btree", table)
    found = under(OLD, "appends_and_deletes", table), under(NEW, "index_names", table)
    expect("as it happens", found, ([False, True], []))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        audits(Path(scratch))
        for check in (tag, german, tantivy, stop_words, going_back):
            check(Path(scratch, f"{check.__name__}.lance"))
