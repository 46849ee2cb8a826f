//! Mutants of the rules on details, recovery and versions.

use conformance_spec::{
    model::{Any, DataType, DetailsType, Failure, Scheme},
    wire::index::JsonIndexDetails,
};
use prost::Message;
use reference_impl::{
    Result,
    rulebook::{Rulebook, SPEC},
    rules::{
        details::{self, Details, JsonDetails},
        recovery::{self, Origin},
        version::{self, Ceilings, Skip, Stamp},
    },
};
use serde_json::json;

use crate::mutant::Mutant;

pub fn mutants() -> Vec<Mutant> {
    [of_details(), of_recovery(), of_the_gate(), of_stamping()].concat()
}

fn decode_then(any: &Any, change: impl Fn(&mut JsonDetails)) -> Result<Details> {
    let mut decoded = details::decode(any)?;
    if let Details::Json(json) = &mut decoded {
        change(json);
    }
    Ok(decoded)
}

fn of_details() -> Vec<Mutant> {
    let decoding = |rule, name, decode| Mutant::of(rule, name, Rulebook { decode, ..SPEC });
    let rebuilding = |name, rebuild_params| Mutant::of("DET-11", name, Rulebook { rebuild_params, ..SPEC });
    let rewriting = |name, type_after_rewrite| Mutant::of("DET-8", name, Rulebook { type_after_rewrite, ..SPEC });
    vec![
        decoding("DET-1", "enum numbered from zero", |any| decode_then(any, |json| json.target_data_type -= 1)),
        decoding("DET-2", "explicit zero is an unknown type", |any| {
            decode_then(any, |json| json.target_data_type -= i32::from(any.value.ends_with(&[0x18, 0])))
        }),
        decoding("DET-3", "unknown enum read as zero", |any| {
            decode_then(any, |json| {
                json.target_data_type *= i32::from(details::recorded_type(json.target_data_type).is_ok())
            })
        }),
        decoding("DET-4", "unknown fields refused", |any| match JsonIndexDetails::decode(any.value.as_slice()) {
            Ok(known) if known.encoded_len() < any.value.len() => Err(Failure::Refused("unknown field".into())),
            _ => details::decode(any),
        }),
        decoding("DET-5", "a truncated last field is ignored", |any| {
            let shorter = Any { value: any.value[..any.value.len().saturating_sub(1)].to_vec(), ..any.clone() };
            details::decode(any).or_else(|_| details::decode(&shorter))
        }),
        decoding("DET-6", "URLs compared with case", |any| {
            if any.type_url.ends_with("IndexDetails") { details::decode(any) } else { Ok(Details::Unknown) }
        }),
        Mutant::of(
            "DET-7",
            "a fresh build records nothing",
            Rulebook { type_after_build: |_| details::UNSPECIFIED, ..SPEC },
        ),
        Mutant::of(
            "DET-7",
            "the rows overrule the user",
            Rulebook { fresh_type: |_, infer| details::fresh_type(None, infer), ..SPEC },
        ),
        rewriting("a rewrite erases the type", |_, _, _| details::UNSPECIFIED),
        rewriting("a rewrite replaces an unknown type", |recorded, answer, _| {
            details::type_after_rewrite(if details::recorded_type(recorded).is_ok() { recorded } else { 0 }, answer)
        }),
        decoding("DET-9", "an absent bound is read through its getter, as zero", |any| {
            let mut decoded = details::decode(any)?;
            if let Details::Inverted(inverted) = &mut decoded {
                inverted.max_token_length = Some(inverted.max_token_length());
            }
            Ok(decoded)
        }),
        decoding("DET-9", "a zonemap's flags are unknown fields", |any| {
            let mut decoded = details::decode(any)?;
            if let Details::Zonemap(zonemap) = &mut decoded {
                (zonemap.use_seeds, zonemap.has_null_bitmap) = (None, None);
            }
            Ok(decoded)
        }),
        Mutant::of(
            "DET-10",
            "no bytes are the empty set",
            Rulebook {
                decode_coverage: |bytes| Ok(Some(details::decode_coverage(bytes)?.unwrap_or_default())),
                ..SPEC
            },
        ),
        Mutant::of(
            "DET-10",
            "a bitmap that does not parse is unknown coverage",
            Rulebook { decode_coverage: |bytes| Ok(details::decode_coverage(bytes).unwrap_or(None)), ..SPEC },
        ),
        rebuilding("a wrapper leaves the type out of its parameters", |decoded| {
            let mut params = details::rebuild_params(decoded)?;
            params.data_type = None;
            Ok(params)
        }),
        rebuilding("a wrapper gives its target's parameters as its own", |decoded| {
            details::rebuild_params(decoded.innermost())
        }),
    ]
}

const ALWAYS_INFERS: Rulebook = Rulebook { recover: |_, _, infer| Ok((infer(), Origin::Inferred)), ..SPEC };

fn of_recovery() -> Vec<Mutant> {
    let recovering = |rule, name, recover| Mutant::of(rule, name, Rulebook { recover, ..SPEC });
    let inferring = |rule, name, infer| Mutant::of(rule, name, Rulebook { infer, ..SPEC });
    vec![
        recovering("REC-1", "the target before the record", |recorded, answer, infer| {
            recovery::recover(if answer.is_some() { 0 } else { recorded }, answer, infer)
        }),
        recovering("REC-2", "infer before asking the target", |recorded, _, infer| {
            recovery::recover(recorded, None, infer)
        }),
        inferring("REC-3", "the last value decides", |path, documents| {
            recovery::try_infer(path, &mut documents.collect::<Vec<_>>().into_iter().rev())
        }),
        inferring("REC-3", "a missing path decides", |path, documents| {
            recovery::try_infer(path, &mut documents.take(1))
        }),
        inferring("REC-3", "minus zero is a float", |path, documents| {
            recovery::try_infer(path, &mut documents.map(|document| document.replace("-0}", "-0.0}")))
        }),
        inferring("DET-14", "a path is split at every dot, also between quotes", |path, documents| {
            let keys: Vec<&str> = path.split(['$', '.', '[', ']', '"']).filter(|key| !key.is_empty()).collect();
            let is_quoted = path.contains('"');
            recovery::try_infer(
                &if is_quoted { keys.iter().map(|key| format!("[{}]", json!(key))).collect() } else { path.to_owned() },
                documents,
            )
        }),
        inferring("DET-14", "a path with no `$` is one key", |path, documents| {
            recovery::try_infer(
                &if path.starts_with('$') { path.to_owned() } else { format!("[{}]", json!(path)) },
                documents,
            )
        }),
        inferring("REC-4", "all null is INT64", |path, documents| {
            recovery::try_infer(path, &mut documents.chain([json!({ path: 0 }).to_string()]))
        }),
        recovering("REC-5", "an unknown type starts recovery", |recorded, answer, infer| {
            recovery::recover(recorded, answer, infer).or_else(|_| recovery::recover(0, answer, infer))
        }),
        Mutant::of(
            "REC-6",
            "a rewrite records whatever the recovery order gives",
            Rulebook {
                type_after_rewrite: |recorded, answer, guess| {
                    details::type_after_rewrite(recorded, answer.or_else(|| Some(guess())))
                },
                ..SPEC
            },
        ),
        Mutant::of("REC-8", "no target answers", Rulebook { target_answers: |_| false, ..SPEC }),
        Mutant::of("REC-10", "later segments infer", ALWAYS_INFERS),
        Mutant::of(
            "REC-11",
            "each worker infers from its own fragments",
            Rulebook { inferred_from: |own, _| own.clone(), ..SPEC },
        ),
        Mutant::of_rows(
            "REC-12",
            "numbers serve each other",
            Rulebook {
                serves_accessor: |index, accessor| {
                    [index, accessor].iter().all(|t| matches!(*t, DataType::Int64 | DataType::Float64))
                        || index == accessor
                },
                ..SPEC
            },
        ),
    ]
}

type Gated = std::result::Result<Details, Skip>;

fn gate_ignoring_versions(scheme: Scheme, any: &Any, _: Option<i32>, ceilings: &Ceilings) -> Gated {
    version::gate(scheme, any, None, ceilings)
}

/// Lets through what the gate skips for this reason.
fn forgiving(reason: Skip, gated: Gated, any: &Any) -> Gated {
    if gated == Err(reason) { Ok(details::decode(any).unwrap()) } else { gated }
}

fn of_the_gate() -> Vec<Mutant> {
    let gating = |rule, name, gate| Mutant::of(rule, name, Rulebook { gate, ..SPEC });
    vec![
        gating("VER-1", "versions ignored", gate_ignoring_versions),
        gating("VER-1", "the ceiling itself is skipped", |scheme, any, version, ceilings| {
            version::gate(scheme, any, version.map(|version| version.saturating_add(1)), ceilings)
        }),
        gating("VER-2", "unknown types pass", |s, any, v, c| {
            forgiving(Skip::UnknownType, version::gate(s, any, v, c), any)
        }),
        gating("VER-3", "unknown targets pass", |s, any, v, c| {
            forgiving(Skip::UnknownTarget, version::gate(s, any, v, c), any)
        }),
        gating("VER-4", "maintenance has no gate", gate_ignoring_versions).only_in(&["optimize", "compact"]),
        Mutant::of(
            "VER-5",
            "a commit lists only the segments that it loaded",
            Rulebook { carries_over: |is_skipped| !is_skipped(), ..SPEC },
        )
        .only_in(&["append", "delete", "update", "merge_insert", "create_index"]),
        gating("VER-7", "vector details with settings have no ceiling", |scheme, any, version, ceilings| {
            version::gate(scheme, any, version.filter(|_| any.value.is_empty()), ceilings)
        }),
        gating("VER-9", "the wrapper's ceiling alone", |_, any, version, ceilings| {
            version::gate(Scheme::TargetVersion, any, version, ceilings)
        }),
        gating("VER-9", "the target's ceiling alone", |scheme, any, version, ceilings| {
            version::gate(scheme, any, version, &ceilings.clone().into_iter().chain([(DetailsType::Json, 0)]).collect())
        }),
        gating("VER-11", "field 4 ignored", |scheme, any, version, ceilings| {
            let zeroed = Any { value: [any.value.as_slice(), &[0x20, 0]].concat(), ..any.clone() };
            version::gate(scheme, &zeroed, version, ceilings)
        }),
    ]
}

fn of_stamping() -> Vec<Mutant> {
    fn only(index_version: i32) -> Stamp {
        Stamp { index_version, target_version: None }
    }
    let stamping = |rule, name, stamp| Mutant::of(rule, name, Rulebook { stamp, ..SPEC });
    vec![
        stamping("VER-6", "the target's version is recorded nowhere", |_, wrapper, _, _| only(wrapper)),
        stamping("VER-8", "the lesser version, which both can read", |_, wrapper, target, _| only(wrapper.min(target))),
        stamping("VER-8", "copy the target's version", |_, _, target, _| only(target)),
        stamping("VER-8", "add the versions", |_, wrapper, target, _| only(wrapper + target)),
        stamping("VER-8", "a rewrite keeps the previous stamp", |scheme, wrapper, target, previous| {
            previous.map_or(version::stamp(scheme, wrapper, target), only)
        }),
        stamping("VER-10", "field 4 left out when 0", |scheme, wrapper, target, _| {
            if target == 0 { only(wrapper) } else { version::stamp(scheme, wrapper, target) }
        }),
    ]
}
