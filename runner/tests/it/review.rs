//! `review`: kinds of sides, golden bytes, rules and answers, reports, and bad input.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, project};

const DETAILS: &str = r#"syntax = "proto3";
package lance.index.pb;
import "google/protobuf/any.proto";
enum Kind { UNSET = 0; TEXT = 4; BLOB = 5; }
message JsonIndexDetails {
  string path = 1;
  google.protobuf.Any target_details = 2;
  Kind target_data_type = 3;
}
"#;
const FIELD_3: &str = "Kind target_data_type = 3;";
const CHAPTER: &str = "# Details\n\n### DET-1: Three fields\n\n**MUST** · core · published\n\nRead them all.\n";
const PROTO: &str = "spec/proto/json_details.proto";

fn decode_case(id: &str, bytes: &str, source: &str) -> Value {
    let details = json!({"type_url": "/lance.index.pb.JsonIndexDetails", "value": bytes});
    json!({"format": 1, "id": id, "source": source, "rules": ["DET-1"],
           "call": {"fn": "decode_details", "details": details}, "expect": {"result": {"path": "v"}}})
}

fn query_case(expect: Value) -> String {
    let create = json!({"op": "create", "columns": [{"name": "id", "type": "int64"}], "rows": [[1], [2]]});
    json!({"format": 1, "id": "rows", "steps": [create, {"op": "query", "expect": expect}]}).to_string()
}

/// Two equal checkouts, `old` and `new`.
fn checkouts() -> Sandbox {
    let sandbox = Sandbox::new();
    for side in ["old", "new"] {
        sandbox.write(&format!("{side}/{PROTO}"), DETAILS);
        sandbox.write(&format!("{side}/spec/details.md"), CHAPTER);
        sandbox.write(&format!("{side}/vectors/text.json"), decode_case("text", "0a01761804", "").to_string());
        sandbox.write(&format!("{side}/vectors/rows.json"), query_case(json!({"rows": [[1], [2]]})));
    }
    sandbox
}

#[track_caller]
fn edit(sandbox: &Sandbox, file: &str, from: &str, to: &str) {
    let text = sandbox.read(file);
    assert!(text.contains(from), "`{from}` in {text}");
    sandbox.write(file, text.replace(from, to));
}

fn review(sandbox: &Sandbox) -> Finished {
    sandbox.run(&["review", "old", "new"])
}

#[track_caller]
fn review_of_edit(file: &str, from: &str, to: &str) -> Finished {
    let sandbox = checkouts();
    edit(&sandbox, &format!("new/{file}"), from, to);
    review(&sandbox)
}

#[track_caller]
fn git(sandbox: &Sandbox, arguments: &[&str]) {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]);
    // Under a git hook these would point at the project's own repository.
    command.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    let output = command.args(arguments).current_dir(sandbox.path("new")).output().expect("this test needs git");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn commit(sandbox: &Sandbox) {
    for arguments in [&["init"][..], &["add", "."], &["commit", "-m", "Change"]] {
        git(sandbox, arguments);
    }
}

fn review_in_repository(sandbox: &Sandbox, old: &str, new: &str) -> Finished {
    let mut command = sandbox.command(&["review", "--", old, new]);
    Finished::of(command.current_dir(sandbox.path("new")).env_remove("GIT_DIR"))
}

#[test]
fn this_project_against_itself_has_no_changes() {
    let root = project().to_str().unwrap();
    Sandbox::new().run(&["review", root, root]).exits(0).says("No changes.").says(" rules and ");
}

#[test]
fn a_new_field_gives_golden_bytes_a_meaning() {
    let sandbox = checkouts();
    edit(&sandbox, &format!("old/{PROTO}"), FIELD_3, "");
    let finished = review(&sandbox).exits(0).says("compatible: lance.index.pb.JsonIndexDetails.target_data_type");
    finished.says("json_details.proto:8").says("erased by older writers").says("+ target_data_type: 4 (TEXT)");
}

#[test]
fn golden_bytes_show_what_a_breaking_change_does() {
    review_of_edit(PROTO, "Kind target", "string target").exits(1).says("no longer decoded").says("text: 0a01761804");
    review_of_edit(PROTO, "TEXT = 4; BLOB = 5", "TEXT = 5; BLOB = 4").exits(1).says("+ target_data_type: 4 (BLOB)");
    review_of_edit(PROTO, "Kind target", "sint32 target").exits(1).says("+ target_data_type: 2");
    review_of_edit(PROTO, "= 3;", "= 9;").exits(1).says("target_data_type is now skipped");
    review_of_edit(PROTO, "JsonIndex", "PathIndex").exits(1).says("- path: \"v\"");
}

#[test]
fn a_rename_changes_no_golden_bytes() {
    review_of_edit(PROTO, "string path", "string key").exits(0).says("0 breaking, 1 risky, 0 compatible");
    review_of_edit(PROTO, "JsonIndex", "JSONIndex").exits(0).says("0 breaking, 0 risky, 1 compatible");
}

#[test]
fn golden_bytes_settle_a_risky_change() {
    let sandbox = checkouts();
    edit(&sandbox, &format!("new/{PROTO}"), "Kind target", "uint32 target");
    review(&sandbox).exits(0);
    sandbox.write("old/vectors/minus.json", decode_case("minus", "18ffffffffffffffffff01", "").to_string());
    review(&sandbox).exits(1).says("- target_data_type: -1").says("+ target_data_type: 4294967295");
}

#[test]
fn a_new_field_breaks_only_on_bytes_that_a_release_wrote() {
    let sandbox = checkouts();
    edit(&sandbox, &format!("new/{PROTO}"), FIELD_3, &format!("{FIELD_3} string note = 4;"));
    for (source, code) in [("derived from the rule", 0), ("captured from pylance 15.0.0", 1)] {
        sandbox.write("old/vectors/four.json", decode_case("four", "0a01762000", source).to_string());
        review(&sandbox).exits(code).says("no longer decoded");
    }
}

#[test]
fn rules_are_listed() {
    let chapter = "spec/details.md";
    review_of_edit(chapter, "MUST", "SHOULD").exits(0).says("risky: rule DET-1").says("+ SHOULD · core");
    review_of_edit(chapter, "them all", "some").exits(0).says("- Read them all.").says("details.md:3");
    review_of_edit(chapter, "them all", "them\nnow").exits(0).says("Read them [-all.-] {+now.+}");
    review_of_edit(chapter, "them all", "them\nall").exits(0).says("No changes.");
    review_of_edit(chapter, "\n", "\r\n").exits(0).says("No changes.");
}

#[test]
fn meaning_outside_a_rule_is_risky() {
    for (file, from, to, says) in
        [("recovery.md", "the first", "the last", "{+last+}"), ("ownership.md", "owns", "shares", "{+*shares*+}")]
    {
        let (sandbox, real) = (checkouts(), fs::read_to_string(project().join("spec").join(file)).unwrap());
        let (preamble, rules) = real.split_once("\n### ").unwrap();
        assert!(preamble.contains(from), "{file}");
        sandbox.write(&format!("old/spec/{file}"), &real);
        sandbox.write(&format!("new/spec/{file}"), format!("{}\n### {rules}", preamble.replacen(from, to, 1)));
        review(&sandbox).exits(0).says("0 breaking, 1 risky").says(says);
        sandbox.run(&["review", "old", "new", "--deny-risky"]).exits(1);
    }
}

#[test]
fn comments_and_the_pages_of_lance_are_read_for_their_words() {
    let sandbox = Sandbox::new();
    let write = |side: &str, comment: &str, page: &str| {
        sandbox
            .write(&format!("{side}/protos/index.proto"), DETAILS.replace(FIELD_3, &format!("{comment}\n{FIELD_3}")));
        sandbox.write(&format!("{side}/docs/src/format/index/json.md"), format!("# JSON\n\n{page}\n"));
    };
    write("old", "// Readers must recover\n// the type.", "| a | b |\n|---|---|\n\nA reader must\nskip it.");
    write("new", "/* Readers must\n * recover the type. */", "| a   | b |\n| --- | --- |\n\nA reader must skip it.");
    review(&sandbox).exits(0).says("No changes.");
    write("new", "// Readers may recover the type.", "| a | b |\n|---|---|\n\nA reader must refuse it.");
    let finished = review(&sandbox).exits(0).says("1 risky, 0 compatible, and 1 changed comment");
    assert!(!finished.says("json.md").says("[-skip-] {+refuse+}").stdout.contains("{+may+}"));
    sandbox.run(&["review", "old", "new", "--all"]).says("target_data_type").says("[-must-] {+may+}");
}

#[test]
fn a_comment_is_followed_through_a_rename() {
    let sandbox = Sandbox::new();
    let write = |side: &str, name: &str, body: &str| {
        let text = format!("syntax = 'proto3';\nmessage T {{ {name} m = 1; }}\nmessage {name} {{\n{body}\n}}");
        sandbox.write(&format!("{side}/a.proto"), text);
    };
    write("old", "M", "// In rows, a * or != b.\nint32 a = 1;");
    write("new", "N", "/* In rows, a * or\n!= b. */\nint32 a = 1;");
    review(&sandbox).says("0 breaking, 0 risky");
    write("new", "N", "// In bytes, a or != b.\nint32 a = 1;\n// If set, readers MUST ignore a.\nbool b = 2;");
    let finished = sandbox.run(&["review", "old", "new", "--all", "--deny-risky"]).exits(1);
    finished.says("2 changed comments").says("[-rows,-] {+bytes,+} a [-*-]").says("a new rule");
}

#[test]
fn a_case_that_cites_another_rule_is_risky() {
    let sandbox = checkouts();
    for side in ["old", "new"] {
        sandbox.write(&format!("{side}/spec/more.md"), CHAPTER.replace("DET-1", "DET-2").replace("MUST", "SHOULD"));
    }
    edit(&sandbox, "new/vectors/text.json", "DET-1", "DET-2");
    review(&sandbox).exits(0).says("0 breaking, 1 risky").says("[-DET-1-] {+DET-2+}");
}

#[test]
fn a_new_enum_value_names_the_cases_that_demand_its_refusal() {
    let sandbox = Sandbox::new();
    let real = fs::read_to_string(project().join(PROTO)).unwrap();
    sandbox.write("old/json_details.proto", &real);
    sandbox.write("new/json_details.proto", real.replacen("= 5;", "= 5; JSON_TARGET_DATA_TYPE_LATER = 6;", 1));
    // Those that only decode or copy the number give the same answer.
    let finished = review(&sandbox)
        .exits(0)
        .says("it contradicts 4 cases")
        .says("recovery/unknown/json-btree/next expects an error");
    finished.says("touches DET-11, DET-3, DET-8, REC-5, and 7 cases");
    sandbox.write("new/json_details.proto", real.replacen("= 5;", "= 5; JSON_TARGET_DATA_TYPE_LATER = 4321;", 1));
    assert!(!review(&sandbox).exits(0).stdout.contains("contradicts"));
}

#[test]
fn neither_a_new_id_nor_a_proposal_hides_what_happened_to_a_case() {
    let sandbox = checkouts();
    sandbox.write(
        "new/vectors/rows.json",
        query_case(json!({"rows": [[1]]})).replace(r#""id":"rows""#, r#""id":"other""#),
    );
    edit(&sandbox, "new/vectors/text.json", r#""id":"#, r#""proposals":["later"],"id":"#);
    review(&sandbox).exits(1).says("breaking: case rows, now other").says("it now needs a proposal");
}

#[test]
fn a_field_that_the_cases_were_written_for_contradicts_none() {
    let (sandbox, real) = (Sandbox::new(), fs::read_to_string(project().join(PROTO)).unwrap());
    sandbox.write("old/index.proto", real.replace("JsonTargetDataType target_data_type = 3;", ""));
    sandbox.write("new/index.proto", &real);
    let finished = review(&sandbox).exits(0).says("compatible: lance.index.pb.JsonIndexDetails.target_data_type");
    assert!(!finished.says("touches DET-1, ").stdout.contains("contradicts"));
}

#[test]
fn a_pull_request_gets_the_worst_first_and_no_path_of_this_machine() {
    let sandbox = Sandbox::new();
    for (side, broken, new, comment) in [("old", "int32", "", "Rows"), ("new", "string", "bool more = 2;", "Bytes")] {
        let other = format!("message A {{\n// {comment}.\nint32 a = 1; {new} }} message Z {{ {broken} z = 1; }}");
        sandbox
            .write(&format!("{side}/protos/a.proto"), format!("syntax = 'proto3'; {other} message Index {{ {new} }}"));
    }
    let [old, new] = ["old", "new"].map(|side| sandbox.path(side).display().to_string());
    let finished = sandbox.run(&["review", &old, &new, "--markdown", "review.md"]).exits(1);
    let report = sandbox.read("review.md");
    for text in [&report, &finished.stdout] {
        let places = ["Z.z", "Index.more", "A.more", "1 changed comment, "].map(|part| text.find(part).expect(part));
        assert!(places.is_sorted(), "{text}");
    }
    assert!(report.contains("<details>") && report.contains("(protos/a.proto:3)"), "{report}");
    assert!(!report.contains(sandbox.path("").to_str().unwrap()), "{report}");
}

#[test]
fn an_engine_needs_another_that_keeps_lance_tables() {
    let sandbox = checkouts();
    sandbox.run(&["review", "old", "pylance@15.0.0"]).exits(2).says("two engines, or two sets of files");
    sandbox.run(&["review", "reference", "reference"]).exits(2).says("keeps no Lance tables");
}

#[test]
fn cases_may_cite_a_rule_that_only_their_side_has() {
    let sandbox = checkouts();
    edit(&sandbox, "new/spec/details.md", "DET-1", "NEW-1");
    edit(&sandbox, "new/vectors/text.json", "DET-1", "NEW-1");
    review(&sandbox).exits(0).says("risky: rule NEW-1").says("a new MUST").says("removed: nobody may rely");
}

#[test]
fn expected_answers_are_listed() {
    let text = "vectors/text.json";
    review_of_edit(text, r#""path":"v""#, r#""path":"w""#).exits(1).says("breaking: case text").says(r#""w""#);
    review_of_edit(text, r#"{"result":{"path":"v"}}"#, r#"{"refusal":"no"}"#).exits(1).says("now fails");
    review_of_edit(text, r#""path":"v""#, r#""path":"v","type":"json""#).exits(0).says("may meet both");
    review_of_edit(text, "1804", "1805").exits(0).says("asks something else");
    review_of_edit(text, r#""text""#, r#""utf8""#).exits(0).says("no longer checked\n  text").says("answers\n  utf8");

    let sandbox = checkouts();
    for (rows, code, says) in [(json!([[2], [1]]), 0, "No changes."), (json!([[1]]), 1, "expects rows [[1]]")] {
        sandbox.write("new/vectors/rows.json", query_case(json!({"rows": rows})));
        review(&sandbox).exits(code).says(says);
    }
}

#[test]
fn what_only_lance_declares_is_not_taken_for_removed() {
    let sandbox = checkouts();
    let more = DETAILS.replace(FIELD_3, &format!("{FIELD_3} bool more = 9;")) + "message OtherIndexDetails {}";
    sandbox.write("lance/protos/index.proto", &more);
    sandbox.write("lance/elsewhere/broken.proto", "not read");
    for sides in [["lance", "new"], ["new", "lance"]] {
        sandbox.run(&["review", sides[0], sides[1]]).exits(0).says("No changes.").says("The rest was not compared.");
    }
    edit(&sandbox, "lance/protos/index.proto", "string path", "int32 path");
    sandbox.run(&["review", "lance", "new"]).exits(1).says("retyped from int32 to string");

    // A copy of our own files is no superset.
    sandbox.write("copy/json_details.proto", &more);
    sandbox.run(&["review", "copy", "new"]).exits(1).says("field 9 removed");
}

#[test]
fn revisions_are_read_from_the_current_repository() {
    let sandbox = checkouts();
    commit(&sandbox);
    edit(&sandbox, &format!("new/{PROTO}"), "Kind target", "string target");
    edit(&sandbox, "new/spec/details.md", "them all", "some");
    review_in_repository(&sandbox, "HEAD", ".").exits(1);
    commit(&sandbox);
    review_in_repository(&sandbox, "HEAD", ".").exits(0).says("No changes.");
    let finished = review_in_repository(&sandbox, "HEAD~1", "HEAD").exits(1);
    finished.says("HEAD:spec/proto/json_details.proto:8").says("rule DET-1").says("no longer decoded");
    review_in_repository(&sandbox, "HEAD~1:spec/proto", "spec/proto").exits(1).says("retyped");
    review_in_repository(&sandbox, "HEAD~9", ".").exits(2).says("HEAD~9: no such folder, and no git revision");
    review_in_repository(&sandbox, "--all", ".").exits(2).says("cannot start with `-`");
}

#[cfg(unix)]
#[test]
fn links_and_imports_are_followed_on_disk_and_in_git() {
    let sandbox = Sandbox::with("new/shared/b.txt", "syntax = 'proto3'; message B {}");
    sandbox.write("new/protos/a.proto", "syntax = 'proto3'; import 'sub/b.proto'; message A { B b = 1; }");
    fs::create_dir(sandbox.path("new/protos/sub")).unwrap();
    for (target, link) in [("../../shared/b.txt", "sub/b.proto"), ("gone", "NOTES.md")] {
        std::os::unix::fs::symlink(target, sandbox.path("new/protos").join(link)).unwrap();
    }
    commit(&sandbox);
    review_in_repository(&sandbox, "HEAD", ".").exits(0).says("Compared 2 .proto files").says("No changes.");
    fs::remove_file(sandbox.path("new/shared/b.txt")).unwrap();
    commit(&sandbox);
    for side in [".", "HEAD"] {
        review_in_repository(&sandbox, "HEAD~1", side).exits(2).says("protos/sub/b.proto: ");
    }
}

#[test]
fn markdown_keeps_users_text_as_text() {
    let sandbox = checkouts();
    edit(&sandbox, "new/spec/details.md", "Three fields", "<b>@all</b> \u{1b}[2J");
    edit(&sandbox, "new/spec/details.md", "Read them all.", "```");
    edit(&sandbox, &format!("new/{PROTO}"), "Kind target", "string target");
    let finished = sandbox.run(&["review", "old", "new", "--markdown", "out/review.md"]).exits(1);
    let report = sandbox.read("out/review.md");
    for part in ["**2 breaking, 1 risky, 0 compatible.**", "### Breaking changes", r"&lt;b&gt;\@all", "  ````diff"] {
        assert!(report.contains(part), "{part} in {report}");
    }
    assert!(!(report + &finished.stdout).contains('\u{1b}'));
}

#[test]
fn a_long_report_fits_a_comment_and_keeps_the_worst() {
    let sandbox = Sandbox::new();
    let fields: String = (2..1000).map(|number| format!("int32 f{number} = {number};")).collect();
    sandbox.write("old/a.proto", "syntax = 'proto3'; message A {} message Z { int32 z = 1; }");
    sandbox.write("new/a.proto", format!("syntax = 'proto3'; message A {{ {fields} }} message Z {{}}"));
    sandbox.run(&["review", "old", "new", "--markdown", "review.md"]).exits(1);
    let report = sandbox.read("review.md");
    assert!(report.len() < 65_536 && report.contains("**Z.z**") && report.contains("Left out for length"), "{report}");
}

#[test]
fn bad_input_names_the_file_the_line_and_the_cause() {
    let deep = format!("= 3; option (a) = {}", "{a:".repeat(50_000));
    for (file, from, to, place, cause) in [
        (PROTO, "path = 1", "path 1", ":6:", "expected '='"),
        (PROTO, "Kind target", "Sort target", ":8:", "'Sort' is not defined"),
        (PROTO, "= 3", "= 2", ":8:", "already used"),
        (PROTO, "google/protobuf/any", "gone", ":3:", "import 'gone.proto' not found"),
        (PROTO, "google/protobuf/any", "json_details", ":", "import cycle"),
        (PROTO, "= 3;\n}\n", "= 3;", ":8:", "end of file"),
        (PROTO, "= 3;", &deep, ":8:", "braces nest"),
        ("spec/details.md", "MUST", "MAY", ":3:", "DET-1 needs"),
        ("vectors/text.json", "\"format\":1", "\"format\":2", ":1:", "format 2 is newer"),
        ("vectors/text.json", "DET-1", "DET-999", ":1:", "there is no rule"),
    ] {
        let shown = format!("{file}{place}");
        let finished = review_of_edit(file, from, to).exits(2).says(cause);
        assert!(finished.stderr.replace('\\', "/").starts_with(&format!("error: new/{shown}")), "{}", finished.stderr);
    }
    let sandbox = checkouts();
    sandbox.run(&["review", "old", "tmp"]).exits(2).says("tmp: holds no .proto files");
    sandbox.run(&["review", "old", "nowhere"]).exits(2).says("nowhere: no such folder");
    sandbox.run(&["review", "old", "new/spec/details.md"]).exits(2).says("give the folder");
    sandbox.write(&format!("new/{PROTO}"), b"\n\xff");
    review(&sandbox).exits(2).says("json_details.proto: line 2: the text is not UTF-8");
}
