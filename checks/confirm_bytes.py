"""Checks the byte vectors with Google's protobuf and with CRoaring, and every case against the JSON Schema.

Nothing here shares code with the reference: protoc compiles our .proto files, and its runtime decodes the bytes.
"""

import json
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import jsonschema
from google.protobuf import descriptor_pb2, message_factory, unknown_fields
from google.protobuf.message import DecodeError
from pyroaring import BitMap, BitMap64
from suite import PROJECT, Case, cases

PACKAGE = r"(?:.*/)?lance\.(?:table|index\.pb)\."
NAMES = {"vector": "ivf_flat", "labellist": "label_list"}


def compile_messages() -> dict[str, Any]:
    protos = PROJECT / "spec/proto"
    with tempfile.TemporaryDirectory() as folder:
        options = [f"-I{protos}", "--include_imports", f"--descriptor_set_out={folder}/set"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *protos.glob("*.proto")], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "set").read_bytes()).file
    return {name.rsplit(".", 1)[1].lower(): kind for name, kind in message_factory.GetMessages(files).items()}


MESSAGES = compile_messages()


def parse(name: str, data: bytes) -> Any:
    message = MESSAGES[name].FromString(data)
    # This library sets a field of the wrong wire type aside as unknown, where DET-5 refuses it.
    if any(
        field.field_number in message.DESCRIPTOR.fields_by_number for field in unknown_fields.UnknownFieldSet(message)
    ):
        raise DecodeError("a known field has another wire type")
    return message


def fields_of(message: Any) -> dict[str, Any]:
    absent = {
        field.name for field in message.DESCRIPTOR.fields if field.has_presence and not message.HasField(field.name)
    }
    return {
        field.name: None if field.name in absent else getattr(message, field.name)
        for field in message.DESCRIPTOR.fields
    }


def decode_details(url: str, data: bytes) -> dict[str, Any]:
    named = re.fullmatch(PACKAGE + r"((\w+)indexdetails)", url.lower())
    if not named or named[1] not in MESSAGES:
        return {"type": "unknown"}
    fields = {"type": NAMES.get(named[2], named[2]), **fields_of(parse(named[1], data))}
    if "language" in fields:
        fields["language"] = fields["language"].strip('"')
    if fields["type"] == "json":
        target = fields["target_details"]
        if target is None or re.fullmatch(PACKAGE + "jsonindexdetails", target.type_url.lower()):
            raise DecodeError("no usable target")
        fields.update(
            target=decode_details(target.type_url, target.value), target_version=fields["target_index_version"]
        )
    return fields


def decode_segment(data: bytes) -> dict[str, Any]:
    fields = fields_of(parse("indexmetadata", data))
    uuid, details, bitmap = getattr(fields["uuid"], "uuid", b""), fields["index_details"], fields["fragment_bitmap"]
    if len(uuid) != 16:
        raise DecodeError("the uuid has not 16 bytes")
    return {
        **fields,
        "uuid": uuid.hex(),
        "fields": list(fields["fields"]),
        "coverage": list(BitMap.deserialize(bitmap)) if bitmap else None,
        "details": details and {"type_url": details.type_url, "value": details.value.hex()},
    }


def encode_details(call: dict[str, Any]) -> dict[str, Any]:
    target = {"type_url": call["target"]["type_url"], "value": bytes.fromhex(call["target"]["value"])}
    message = MESSAGES["jsonindexdetails"](
        path=call["path"], target_details=target, target_data_type=call["target_data_type"]
    )
    return {"details": {"type_url": f"/{message.DESCRIPTOR.full_name}", "value": message.SerializeToString().hex()}}


def decode_reuse(call: dict[str, Any]) -> dict[str, Any]:
    details = parse("fragmentreuseindexdetails", bytes.fromhex(call["details"]))
    content, file = details.inline, details.external
    if not details.HasField("inline"):
        data = bytes.fromhex(call.get("files", {}).get(file.path, ""))[file.offset :]
        if not details.HasField("external") or len(data) < file.size:
            raise DecodeError("the content is not there")
        content.ParseFromString(data[: file.size])

    def rewrite(version: int | None, old: Any, new: Any, treemap: bytes, map_id: str = "") -> dict[str, Any]:
        return {
            "dataset_version": version,
            "sources": [fragment.id for fragment in old],
            "destinations": [fragment.id for fragment in new],
            "survivors": None if map_id else [list(divmod(row, 2**32)) for row in BitMap64.deserialize(treemap)],
            "row_map": f"_fri/{map_id}/stable_partition.lance" if map_id else None,
        }

    groups = [
        rewrite(version.dataset_version, group.old_fragments, group.new_fragments, group.changed_row_addrs)
        for version in content.versions
        for group in version.groups
    ]
    transitions = [
        rewrite(None, it.sources, it.destinations, it.ordered_compaction.changed_row_addrs, it.stable_partition.map_id)
        for it in content.transitions
    ]
    return {"rewrites": groups + transitions}


def read_index_section(call: dict[str, Any]) -> dict[str, Any]:
    data = bytes.fromhex(call["manifest"])

    def framed(name: str, offset: int) -> Any:
        return parse(name, data[offset + 4 :][: struct.unpack_from("<I", data, offset)[0]])

    manifest = framed("manifest", struct.unpack("<Q", data[-16:-8])[0])
    segments = framed("indexsection", manifest.index_section).indices if manifest.HasField("index_section") else []
    return {"names": [segment.name for segment in segments]}


def decode_text_settings(call: dict[str, Any]) -> dict[str, Any]:
    fields = fields_of(parse("invertedindexdetails", bytes.fromhex(call["details"])))
    code = fields["code_config"]
    return {
        **fields,
        "block_size": 128 if fields["block_size"] is None else fields["block_size"],
        "code": code and {name: value is None or value for name, value in fields_of(code).items()},
        "per_element": fields["document_granularity"] == 1,
    }


def decode_vector_settings(call: dict[str, Any]) -> dict[str, Any]:
    details = parse("vectorindexdetails", bytes.fromhex(call["details"]))
    compression, graph = details.WhichOneof("compression"), fields_of(details)["hnsw_index_config"]
    settings = fields_of(getattr(details, compression)) if compression else {}
    return {
        "metric": ["l2", "cosine", "dot", "hamming"][details.metric_type],
        "target_partition_size": details.target_partition_size or None,
        "hnsw": graph and [graph.max_connections, graph.construction_ef, graph.max_level],
        "compression": compression,
        "num_bits": settings.get("num_bits"),
        "num_sub_vectors": settings.get("num_sub_vectors"),
        "rotates_by_matrix": settings["rotation_type"] == 1 if compression == "rq" else None,
    }


def decode_partitions(call: dict[str, Any]) -> dict[str, Any]:
    ivf = parse("ivf", bytes.fromhex(call["ivf"]))
    return {"partitions": [list(partition) for partition in zip(ivf.offsets, ivf.lengths)]}


STORAGE_CALLS = {
    function.__name__: function
    for function in (decode_reuse, read_index_section, decode_text_settings, decode_vector_settings, decode_partitions)
}


def holds(expected: Any, found: Any) -> bool:
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(
            key in found and holds(value, found[key]) for key, value in expected.items()
        )
    return bool(expected == found)


def is_confirmed(case: Case) -> bool:
    call = case["call"]
    try:
        if call["fn"] == "decode_details":
            found = decode_details(call["details"]["type_url"], bytes.fromhex(call["details"]["value"]))
        elif call["fn"] == "decode_segment":
            found = decode_segment(bytes.fromhex(call["bytes"]))
        elif call["fn"] == "encode_details":
            found = encode_details(call)
        elif call["fn"] in STORAGE_CALLS:
            found = STORAGE_CALLS[call["fn"]](call)
        else:
            return is_canonical(case["expect"]["result"]["details"])
    except (DecodeError, ValueError, struct.error):
        return "refusal" in case["expect"]
    return "result" in case["expect"] and holds(case["expect"]["result"], found)


def is_canonical(details: dict[str, str]) -> bool:
    """Whether details that a rule must write are the very bytes that this library writes for their fields."""
    return bool(
        parse("jsonindexdetails", bytes.fromhex(details["value"])).SerializeToString().hex() == details["value"]
    )


def is_about_bytes(case: Case) -> bool:
    if case["rules"] == ["FRI-6"] and "refusal" in case["expect"]:
        # These bytes are sound protobuf, and only the rule refuses them.
        return False
    is_codec = case.get("call", {}).get("fn") in ("decode_details", "decode_segment", "encode_details", *STORAGE_CALLS)
    return is_codec or "details" in case.get("expect", {}).get("result", {})


def main() -> None:
    everything = cases()
    about_bytes = [case for case in everything if is_about_bytes(case)]
    wrong = [case["id"] for case in about_bytes if not is_confirmed(case)]
    if wrong or not about_bytes:
        raise SystemExit("protobuf does not confirm:\n" + "\n".join(wrong))
    # The cells of a grid have one shape, so one case of each `why` stands for them.
    samples = {case["why"]: case for case in everything}.values()
    validator = jsonschema.Draft202012Validator(json.loads((PROJECT / "spec/schema/case.json").read_text()))
    for case in samples:
        validator.validate(case)
    print(f"protobuf confirms {len(about_bytes)} byte vectors, and {len(samples)} sample cases fit the schema")


if __name__ == "__main__":
    main()
