//! `review`: the verdict on each kind of change to a .proto file.

use crate::support::{Finished, Sandbox};

/// A source is proto3 in package `p`, unless it says otherwise.
fn review(old: &str, new: &str) -> Finished {
    let sandbox = Sandbox::new();
    for (path, source) in [("old/a.proto", old), ("new/a.proto", new)] {
        let syntax = if source.contains("syntax") { "" } else { "syntax = 'proto3';" };
        let package = if source.contains("package") { "" } else { "package p;" };
        sandbox.write(path, format!("{syntax}{source}{package}"));
    }
    sandbox.run(&["review", "old", "new"])
}

/// Each row is the old source, the new one, and a part of the reason. `worst` is the worst verdict of each.
#[track_caller]
fn assert_all(worst: &str, wrap: fn(&str) -> String, rows: &[(&str, &str, &str)]) {
    for (old, new, reason) in rows {
        let finished = review(&wrap(old), &wrap(new)).exits((worst == "breaking").into()).says(reason);
        let first = finished.stdout.split("\n\n").nth(1).unwrap();
        assert!(first.starts_with(worst), "`{old}` to `{new}` is not {worst}:\n{}", finished.stdout);
    }
}

fn message(fields: &str) -> String {
    format!("message M {{ {fields} }} enum E {{ Z = 0; A = 1; B = 2; }} message N {{ int32 n = 1; }}")
}

fn proto2(fields: &str) -> String {
    format!("syntax = 'proto2'; {}", message(fields).replace("int32 n", "optional int32 n"))
}

fn enumeration(values: &str) -> String {
    format!("enum E {{ Z = 0; {values} }}")
}

#[test]
fn field_numbers_and_names() {
    let breaking = [
        ("int32 a = 1;", "int32 a = 2;", "renumbered from 1 to 2: stored values are lost"),
        ("int32 a = 1;", "int32 a = 2; reserved 1;", "renumbered from 1 to 2"),
        ("int32 a = 1; int32 b = 2;", "int32 a = 2; int32 b = 1;", "stored values are read as b"),
        ("int32 a = 1;", "int32 b = 1; int32 a = 2;", "stored values are read as b"),
        ("int32 a = 1; int32 b = 2;", "int32 b = 1;", "number 1 reused"),
        ("int32 a = 1;", "string b = 1;", "number 1 reused"),
        ("int32 a = 1;", "uint32 b = 1;", "number 1 reused"),
        ("bool a = 1;", "uint32 b = 1;", "number 1 reused"),
        ("string a = 1;", "bytes b = 1;", "number 1 reused"),
        ("int32 a = 1;", "", "field 1 removed and not reserved"),
        ("reserved 2 to 5;", "int32 a = 5;", "reserved number 5 reused"),
    ];
    assert_all("breaking", message, &breaking);
    let risky = [
        ("int32 a = 1;", "reserved 1;", "field 1 removed and reserved"),
        ("int32 a = 1;", "int32 b = 1;", "field 1 renamed to b"),
        ("uint32 a = 1;", "uint64 b = 1;", "field 1 renamed to b"),
        ("int32 a = 1;", "int32 a_deprecated = 1; int32 a = 2;", "field 2 takes over from field 1"),
        ("reserved 2 to max;", "reserved 2, 3, 5 to max;", "number 4 is no longer reserved"),
    ];
    assert_all("risky", message, &risky);
    let compatible = [
        ("reserved 2 to 5;", "reserved 2 to 5; E a = 6;", "erased by older writers on rewrite"),
        ("int32 a = 1;", "int32 legacy_a = 1;", "and still read"),
    ];
    assert_all("compatible", message, &compatible);
}

#[test]
fn field_types() {
    let field = |kind: &str| message(&format!("{kind} a = 1;"));
    let breaking = [
        ("E", "string", "retyped from p.E to string: the wire type differs"),
        ("float", "double", "the wire type differs"),
        ("int32", "sint32", "read as other values"),
        ("fixed32", "float", "read as other values"),
        ("string", "N", "read as other values"),
        ("E", "bool", "but 0 become one"),
        ("map<string, int32>", "map<string, string>", "do not fit"),
        ("map<string, N>", "map<int32, N>", "do not fit"),
    ];
    assert_all("breaking", field, &breaking);
    let risky = [
        ("uint32", "int64", "stored values are kept"),
        ("sint32", "sint64", "stored values are kept"),
        ("uint64", "uint32", "the range of both"),
        ("int32", "uint64", "the range of both"),
        ("fixed64", "sfixed64", "the range of both"),
        ("E", "int32", "only one side names them"),
        ("string", "bytes", "stored values are kept"),
        ("N", "bytes", "stored values are kept"),
        ("bytes", "string", "all stored bytes are valid"),
        ("map<string, uint32>", "map<string, uint64>", "stored values are kept"),
    ];
    assert_all("risky", field, &risky);
}

#[test]
fn labels_and_oneofs() {
    let (apart, together) = ("N a = 1; N b = 2;", "oneof o { N a = 1; N b = 2; }");
    let entry = "message P { string key = 1; int32 value = 2; }";
    let (list, map) = (format!("{entry} repeated P a = 1;"), format!("{entry} map<string, int32> a = 1;"));
    let breaking = [
        ("repeated string a = 1;", "string a = 1;", "no longer repeated"),
        ("int32 a = 1;", "repeated int32 a = 1;", "now a packed list"),
        ("optional int32 a = 1;", "int32 a = 1;", "lost its presence"),
        (apart, together, "now shares a oneof with field 2"),
    ];
    assert_all("breaking", message, &breaking);
    let risky = [
        ("string a = 1;", "repeated string a = 1;", "is now repeated"),
        ("int32 a = 1;", "optional int32 a = 1;", "gained presence"),
        (together, apart, "no longer shares a oneof"),
        ("oneof o { N a = 1; }", together, "see its oneof as empty"),
        (&list, &map, "is now a map"),
        (&map, &list, "is no longer a map"),
    ];
    assert_all("risky", message, &risky);
    let packing = ("repeated int32 a = 1;", "repeated int32 a = 1 [packed = false];", "packed differently");
    assert_all("compatible", message, &[packing]);
    let breaking = [
        ("optional int32 a = 1;", "required int32 a = 1;", "required on one side only"),
        ("", "required int32 a = 1;", "stored messages are refused"),
        ("required int32 a = 1;", "reserved 1;", "required field 1 removed"),
        ("optional int32 a = 1;", "optional int32 a = 1 [default = 7];", "another default"),
    ];
    assert_all("breaking", proto2, &breaking);
}

#[test]
fn enum_values() {
    let breaking = [
        ("A = 1;", "A = 2;", "renumbered from 1 to 2"),
        ("A = 1; B = 2;", "B = 1;", "a stored 1 now means B"),
        ("A = 1;", "", "value 1 removed and not reserved"),
        ("reserved 1 to 2;", "A = 2;", "reserved number 2 reused"),
    ];
    assert_all("breaking", enumeration, &breaking);
    let risky = [
        ("", "A = 1;", "new value 1"),
        ("A = 1;", "B = 1;", "value 1 renamed to B"),
        ("A = 1;", "reserved 1;", "value 1 removed and reserved"),
        ("reserved 1;", "", "number 1 is no longer reserved"),
    ];
    assert_all("risky", enumeration, &risky);
    assert_all("compatible", enumeration, &[("option allow_alias = true; A = 1; B = 1;", "A = 1;", "alias removed")]);
}

#[test]
fn a_swapped_type_is_judged_by_its_members_at_any_depth() {
    let holding = |kind: &str| {
        format!(
            "message M {{ {kind} a = 1; }}
             message A {{ A next = 1; Int leaf = 2; }} message Int {{ int32 v = 1; }}
             message B {{ B next = 1; Int leaf = 2; }}
             message C {{ C next = 1; Text leaf = 2; }} message Text {{ string v = 1; }}
             message X {{ enum E {{ P = 0; Q = 1; }} }} message Y {{ enum E {{ Q = 0; P = 1; }} }}"
        )
    };
    assert_all("risky", holding, &[("A", "B", "the two have the same members")]);
    let breaking = [("A", "C", "p.Int.v: field 1 retyped from int32 to string"), ("X.E", "Y.E", "renumbered")];
    assert_all("breaking", holding, &breaking);
}

#[test]
fn names_of_types() {
    let details = "message FooIndexDetails { int32 a = 1; }";
    let breaking = [
        (details, "message BarIndexDetails { int32 a = 1; }", "renamed to p.BarIndexDetails: its type URL is stored"),
        (details, "package q; message FooIndexDetails { int32 a = 1; }", "moved to q.FooIndexDetails"),
        (details, "message Other { string b = 1; }", "indexes that carry it are lost"),
        ("message AIndexDetails {}", "message BIndexDetails {}", "renamed to p.BIndexDetails"),
        (details, "message FOOIndexDetails { string a = 1; }", "retyped from int32 to string"),
        ("message M { int32 a = 1; }", "package q; message M { string a = 1; }", "retyped from int32 to string"),
        ("package lance.table; message Manifest {}", "package lance.table;", "tables store it"),
    ];
    assert_all("breaking", str::to_owned, &breaking);
    let risky = [
        ("message M { int32 a = 1; }", "message N { int32 a = 1; }", "renamed to p.N: safe only if no Any"),
        ("message M { N n = 1; } message N { M m = 1; }", "", "nothing stores or sends it"),
    ];
    assert_all("risky", str::to_owned, &risky);
    let compatible = [
        (details, "message FOOIndexDetails { int32 a = 1; }", "letter case (DET-6)"),
        ("", details, "older readers skip an index of this type"),
        ("message M { E e = 1; } enum E { Z = 0; }", "message M { F e = 1; } enum F { Z = 0; }", "renamed to p.F"),
    ];
    assert_all("compatible", str::to_owned, &compatible);
}

#[test]
fn a_namesake_in_another_package_is_not_taken_for_the_removed_type() {
    let sandbox = Sandbox::new();
    sandbox.write("old/a.proto", "syntax = 'proto3'; package v1; message M { N n = 1; } message N { int32 a = 1; }");
    sandbox.write("new/a.proto", "syntax = 'proto3'; package v1; message M { reserved 1; }");
    sandbox.write("new/b.proto", "syntax = 'proto3'; package v2; message N { string a = 1; }");
    sandbox.run(&["review", "old", "new"]).exits(0).says("0 breaking, 1 risky, 2 compatible");
    sandbox.run(&["review", "old", "new", "--deny-risky"]).exits(1);
}

#[test]
fn what_never_reaches_the_wire_is_no_change() {
    let old = message("map<string, N> m = 3; oneof o { N a = 1; N b = 2; } N c = 4; reserved 5 to 7;");
    let new = message(" oneof p { N b = 2; N a = 1; } map<string, N> m = 3; optional N c = 4; reserved 5, 6, 7;");
    review(&old, &new).exits(0).says("No changes.");
}

#[test]
fn a_change_of_meaning_with_the_same_bytes_is_risky() {
    let holding = |name: &str| {
        let file = name.to_lowercase();
        format!("import 'google/protobuf/{file}.proto'; message M {{ google.protobuf.{name} t = 1; }}")
    };
    review(&holding("Timestamp"), &holding("Duration")).exits(0).says("risky: p.M.t").says("mean the same");
    let beside = |name: &str| {
        format!("message M {{ {name} t = 1; }} message At {{ int32 x = 1; }} message Size {{ int32 x = 1; }}")
    };
    review(&beside("At"), &beside("Size")).exits(0).says("risky: p.M.t");
    let optional = "message M { optional string s = 1; }";
    review(&format!("syntax = 'proto2'; {optional}"), optional)
        .exits(0)
        .says("risky: a.proto")
        .says("proto2 to proto3");
}

#[test]
fn an_edition_is_refused_by_name() {
    review("message M {}", "// Not a syntax.\nedition = \"2023\";").exits(2).says("a.proto:2").says("no edition");
}
