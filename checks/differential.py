"""Holds the reference against the pylance of this Python, on text, numbers and paths that no golden case has.

Lance's answers become cases, and the reference must pass them. It may answer `unsupported` only for an input that the
spec leaves open, and there it must. Arguments are passed on to `lance-conformance run`; SEED varies the inputs.
"""

import json
import math
import os
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import lance
import pyarrow as pa
from lance.indices import IndexConfig
from suite import PROJECT, Case, outcomes

DICE = random.Random(int(os.environ.get("SEED", "1")))
STAGES = ("lower_case", "stem", "remove_stop_words", "ascii_folding")
BARE: dict[str, Any] = {"max_token_length": None, **dict.fromkeys(STAGES, False)}
DEFAULT: dict[str, Any] = {"max_token_length": 40, **dict.fromkeys(STAGES, True)}
BLOOM_FILTER = b"/lance.index.pb.BloomFilterIndexDetails"
NUMBERS = (
    "0 -0 0.0 -0.0 -0e0 1e2 1E+2 2.0 1.50 100e-2 0.5 -0.5 2.5 0.49999999999999994 1e-5 9.9e-6 1e15 1e16 5e-324 1e-400 "
    "1.7976931348623157e308 1e400 -1e400 0e999999999999 1e-999999999999"
)
# Letters and digits that Unicode 17 added, and Lance 15 knows.
NEWER_THAN_UNICODE_16 = (
    "088F 0C5C 0CDC A7CE-A7CF A7D2 A7D4 A7F1 10940-10959 10EC5-10EC7 10EFA-10EFB 11B60-11B67 11DB0-11DDB 11DE0-11DE9 "
    "16EA0-16EB8 16EBB-16ED3 16FF2-16FF6 187F8-187FF 18D09-18D1E 18D80-18DF2 1E6C0-1E6F5 1E6FE-1E6FF 2B73A-2B73F "
    "2CEA2-2CEAD 323B0-33479"
)


@dataclass
class Probe:
    kind: str
    shown: str
    body: Case
    is_defined: bool = True


def terms(text: str, analyzer: dict[str, Any]) -> list[str]:
    return [token.text for token in lance.tokenize(text, **analyzer)]


def analysis(kind: str, text: str, analyzer: dict[str, Any], is_defined: bool = True) -> Probe:
    call = {"fn": "analyze", "text": text, "analyzer": analyzer}
    body = {"call": call, "expect": {"result": {"tokens": terms(text, analyzer)}}}
    return Probe(kind, f"{text[:40]!a} {analyzer}", body, is_defined)


def text_probes() -> Iterator[Probe]:
    everything = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
    ends = [[int(end, 16) for end in span.split("-")] for span in NEWER_THAN_UNICODE_16.split()]
    too_new = {chr(code) for span in ends for code in range(span[0], span[-1] + 1)}
    letters = [letter for letter in terms(" ".join(everything), BARE) if letter not in too_new]
    folding = {**BARE, "ascii_folding": True}
    folded = dict(zip(letters, terms(" ".join(letters), folding)))
    lost = {letter for letter, term in folded.items() if term.isascii() and not any(map(str.isalnum, term))}
    sound = [letter for letter in letters if letter not in lost]
    print(f"{len(letters)} letters and digits, of which {len(lost)} fold to neither")

    for analyzer, alphabet in (
        (BARE, letters),
        ({**BARE, "lower_case": True}, letters),
        (folding, sound),
        (DEFAULT, sound),
    ):
        for start in range(0, len(alphabet), 4096):
            yield analysis("letters", " ".join(f"x{letter}" for letter in alphabet[start : start + 4096]), analyzer)
    # Python's tables are older than the spec's, so what they print is assigned.
    known = set(letters) | too_new
    breaks = [c for c in everything if c not in known and (c.isprintable() or c.isspace() or c.isascii())]
    breaks += "\u00ad\u200b\u200c\u200d\u2060\ufeff\ue000\uffff"
    for start in range(0, len(breaks), 1024):
        yield analysis("separators", "x".join(breaks[start : start + 1024]).replace("${", "$x{"), BARE)
    for letter in sorted(lost):
        yield analysis("letters", letter, folding, is_defined=False)
    for span in ends:
        yield analysis("letters", chr(span[0]), BARE, is_defined=False)

    changing = [letter for letter in sound if folded[letter] != letter or letter.lower() != letter]
    prose = " ".join(path.read_text() for path in sorted(PROJECT.glob("*/*.md")))
    words = sorted(set(re.findall("[A-Za-z]+", prose)))
    short = [a + b + c for a in "abcdefghijklmnopqrstuvwxyz" for b in "aeiouhnrstwy" for c in ["", *"deflmnorstuwy"]]
    yield analysis("words", " ".join(words + short), DEFAULT)
    endings = ["", "", "s", "ing", "ed", "ies", "ly", "Σ", "İ", "é", "ß", "\u0301"]
    for _ in range(1500):
        parts = [
            DICE.choice([DICE.choice(words), "".join(DICE.choices(changing, k=DICE.randint(1, 20)))])
            + DICE.choice(endings)
            + DICE.choice(["", " ", " ", "-", "'"])
            for _ in range(8)
        ]
        stages = {stage: DICE.random() < 0.7 for stage in STAGES}
        yield analysis("words", "".join(parts), {"max_token_length": DICE.choice([None, 1, 5, 12, 40]), **stages})


def table(documents: list[str]) -> Any:
    return lance.write_dataset(pa.table({"v": pa.array(documents, pa.json_())}), "memory://")


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def access(kind: str, document: str, function: str, argument: str, is_defined: bool = True) -> Probe:
    """A filter that holds if the accessor gives what it gives in Lance."""
    operand = f"{function}(v, {quote(argument)})"
    value = table([document]).to_table(columns={"x": operand})["x"][0].as_py() if is_defined else None
    if value is None:
        where = f"{operand} IS NULL"
    elif isinstance(value, float) and not math.isfinite(value):
        where = f"{operand} {'<' if value < 0 else '>'} {math.copysign(sys.float_info.max, -1 if value < 0 else 1)}"
    else:
        where = f"{operand} = {quote(value) if isinstance(value, str) else json.dumps(value)}"
    columns = [{"name": "id", "type": "int64"}, {"name": "v", "type": "json"}]
    steps = [
        {"op": "create", "columns": columns, "rows": [[1, document]]},
        {"op": "query", "where": where, "expect": {"rows": [[1]]}},
    ]
    return Probe(kind, f"{where} over {document[:80]}", {"steps": steps}, is_defined)


def trained_type(documents: list[str], path: str) -> str:
    dataset = table(documents)
    dataset.create_scalar_index("v", IndexConfig("json", {"target_index_type": "btree", "path": path}))
    return str(dataset.describe_indices()[0].details["target_data_type"])


def field(number: int, content: bytes) -> bytes:
    size = len(content)
    return bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + content


def inference(kind: str, document: str, path: str, is_defined: bool = True) -> Probe:
    value = field(1, path.encode()) + field(2, field(1, BLOOM_FILTER))
    details = {"type_url": "/lance.index.pb.JsonIndexDetails", "value": value.hex()}
    call = {"fn": "recover_type", "details": details, "trained_on": None, "documents": [document]}
    expect = {"result": {"type": trained_type([document], path) if is_defined else "utf8"}}
    return Probe(kind, f"the type at {path} of {document[:80]}", {"call": call, "expect": expect}, is_defined)


def spellings() -> Iterator[str]:
    yield from NUMBERS.split()
    for edge in (2**53, 2**63, -(2**63), 2**64, 10**40):
        yield from (f"{edge + offset}{tail}" for offset in (-1, 0, 1) for tail in ("", ".0"))
    for _ in range(120):
        whole = str(DICE.randrange(10 ** DICE.randint(1, 21)))
        fraction = "." + "".join(DICE.choices("0123456789", k=DICE.randint(1, 25)))
        exponent = DICE.choice("eE") + DICE.choice(["", "+", "-"]) + str(DICE.choice([0, 1, 5, 9, 17, 22, 280]))
        yield DICE.choice(["", "-"]) + whole + DICE.choice(["", fraction]) + DICE.choice(["", exponent])


def number_probes() -> Iterator[Probe]:
    accessors = [f"json_get_{name}" for name in ("bool", "int", "float", "string")] + ["json_extract"]
    for number in spellings():
        whole: Optional[int] = int(number) if re.fullmatch(r"-?\d+", number) else None
        yield inference("numbers", f'{{"p":{number}}}', "p", whole is None or -(2**63) <= whole < 2**63)
        has_text = whole is None or -(2**63) <= whole < 2**64
        has_int = whole is None or whole >= -(2**63) or float(whole) != -(2**63)
        yield access("numbers", f'{{"p":"{number}"}}', "json_get_int", "p", has_int)
        yield access("numbers", f'{{"p":"{number}"}}', "json_get_float", "p")
        # No case can put a number beyond the floats into a table.
        if math.isfinite(float(number)):
            for accessor, is_defined in zip(accessors, (True, has_int, True, has_text, has_text)):
                yield access("numbers", f'{{"p":{number}}}', accessor, "p", is_defined)
    texts = [
        "",
        " 1",
        "1 ",
        "+1",
        "01",
        "+.5",
        "5.",
        ".",
        "1e",
        "0x10",
        "1_0",
        "1,5",
        "\u0661",
        "inf",
        "-Infinity",
        "NaN",
    ]
    texts += ["TRUE", "yEs", "No", "false ", "t", "on", "ye\u017f", '\0\x01\b\t\n\f\r\x1f\x7f"\\/\u2028é😀']
    others = [
        "true",
        "false",
        "null",
        "[]",
        "[ 1 , 2.50, -0 ]",
        '{"b":{},"é":1,"aa":[null],"B":"\\u00e9","😀":1,"\uffff":2}',
    ]
    for value in [*map(json.dumps, texts), *others]:
        yield from (access("other values", f'{{"p":{value}}}', accessor, "p") for accessor in accessors)


def path_probes() -> Iterator[Probe]:
    names = [
        "a",
        "A",
        "_",
        "0",
        "12",
        "1a",
        "é",
        "e\u0301",
        "東京",
        "😀",
        "a#&;^`~",
        "true",
        "null",
        "nan",
        "inf",
        "last",
    ]
    names += ["exists", "to", "\u00a0", "\x7f"]
    quoted = ["a b", "a-b", "a.b", "$", "*", 'q"', "it's", "a\\", "[0]", " ", "\t", "a/b", "1e", "\0"]

    def spaces() -> str:
        return DICE.choice(["", "", "", " ", "  "])

    for _ in range(300):
        value: Any = DICE.choice([1, 1.5, True])
        steps = []
        for _ in range(DICE.randint(0, 3)):
            if DICE.random() < 0.3:
                position = DICE.randrange(3)
                value = DICE.choice([["x"] * position + [value]] * 5 + [[], {str(position): value}, "x"])
                steps.append(f"[{spaces()}{DICE.choice(['', '0'])}{position}{spaces()}]")
            else:
                key = DICE.choice(names + quoted)
                value = DICE.choice([{"other": "x", key: value}] * 6 + [{key + "x": value}, [{key: value}]])
                string = json.dumps(key, ensure_ascii=DICE.random() < 0.5)
                steps.append(
                    DICE.choice([f".{string}", f"[{spaces()}{string}{spaces()}]"] + [f".{key}"] * 3 * (key in names))
                )
        path = "".join(step + spaces() for step in reversed(steps))
        forms = ["$" + spaces() + path] + [path] * bool(path) + [path[1:]] * 2 * bool(re.match(r'\.[^"]', path))
        path, document = spaces() + DICE.choice(forms), json.dumps(value, ensure_ascii=DICE.random() < 0.5)
        yield access("paths", document, "json_extract", path)
        yield inference("paths", document, path)
    for key in [*names, *quoted[:-1], "", "$.a", "+1", "01", "-1"]:
        for document in (json.dumps({key: 7}), "[5,6]", "7"):
            yield access("keys", document, "json_get_int", key)
    left_open = ["", "a-b", "$.a b", "$['a']", '"a"', '$[""]', '$["a', "a.", "$..a", "$.*", "a[*]", "a[-1]", "a[last]"]
    for path in [*left_open, "a[0,1]", "a[2147483648]", "a:b", "$a", "1e", "$. a", '$. "a"', "a\tb", "$.a > 1"]:
        yield inference("paths", '{"a":[1]}', path, is_defined=False)
    for document in ('{"p":1,"p":2}', '{"p":1,"q":[{"a":1,"\\u0061":1}]}'):
        yield inference("keys", document, "p", is_defined=False)
        yield access("keys", document, "json_get_int", "p", is_defined=False)


def main() -> None:
    probes = [*text_probes(), *number_probes(), *path_probes()]
    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, len(probes), 50):
            cases = [{"id": f"probe/{n}", **probe.body} for n, probe in enumerate(probes[start : start + 50], start)]
            Path(folder, f"{start}.json").write_text(json.dumps({"format": 1, "cases": cases}))
        found = outcomes("run", "--vectors", folder, *sys.argv[1:])
    wrong = []
    for number, probe in enumerate(probes):
        outcome, wanted = found[f"probe/{number}"], "pass" if probe.is_defined else "unsupported"
        if outcome != wanted:
            wrong.append(f"{probe.kind}: {outcome}, not {wanted}: {probe.shown}")
    for kind, count in Counter(probe.kind for probe in probes).items():
        left_open = sum(probe.kind == kind and not probe.is_defined for probe in probes)
        print(f"{kind}: {count} probes, {left_open} of them left open by the spec")
    if wrong:
        raise SystemExit(
            "\n".join([*wrong[:40], f"the reference differs from pylance {lance.__version__} in {len(wrong)}"])
        )
    print(f"the reference agrees with pylance {lance.__version__}")


if __name__ == "__main__":
    main()
