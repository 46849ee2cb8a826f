//! Mutants of the rules on details, recovery and versions.

use conformance_spec::{
    Any, DataType, Implementation, IndexType, Scheme,
    function::Call,
    messages::index::JsonIndexDetails,
    protocol::{Failure, Request},
    table::{DropIndex, Optimize, OptimizeMode},
};
use prost::Message;
use reference_impl::{
    Result,
    details::{self, Details, JsonDetails},
    recovery::{self, Origin},
    rulebook::{Rulebook, SPEC},
    version::{self, Ceilings, Skip, Stamp},
};
use serde_json::{Value, json};

use crate::mutant::{Mutant, state, under, with_field};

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
    let decoding = |rule, name, decode| Mutant::of_rules(rule, name, Rulebook { decode, ..SPEC });
    let rewriting = |name, type_after_rewrite| Mutant::of_rules("DET-8", name, Rulebook { type_after_rewrite, ..SPEC });
    vec![
        decoding("DET-1", "enum numbered from zero", |any| decode_then(any, |json| json.target_data_type -= 1)),
        decoding("DET-2", "explicit zero is an unknown type", |any| {
            decode_then(any, |json| json.target_data_type -= i32::from(any.value.ends_with(&[0x18, 0])))
        }),
        decoding("DET-3", "unknown enum read as zero", |any| {
            decode_then(any, |json| {
                json.target_data_type *= i32::from(recovery::recorded_type(json.target_data_type).is_ok())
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
        Mutant::of_requests("DET-7", "a fresh build records nothing", |reference, table, request| {
            let is_build = matches!(&request, Request::CreateIndex(index) if index.index_type == IndexType::Json);
            let result = reference.handle(table, request)?;
            for segment in if is_build { state(reference, table).segments } else { Vec::new() } {
                let mut details = segment.details.unwrap();
                details.value.extend([0x18, 0]);
                reference
                    .handle(table, Request::SetMetadata { uuid: segment.uuid, version: segment.version, details })?;
            }
            Ok(result)
        }),
        rewriting("a rewrite erases the type", |_, _| details::UNSPECIFIED),
        rewriting("a rewrite replaces an unknown type", |recorded, answer| {
            details::type_after_rewrite(if recovery::recorded_type(recorded).is_ok() { recorded } else { 0 }, answer)
        }),
        Mutant::of_requests("DET-9", "an absent bound is zero", |reference, table, request| {
            with_field(reference.handle(table, request), "max_token_length", |bound| json!(bound.as_u64().unwrap_or(0)))
        }),
        Mutant::of_requests("DET-10", "unknown coverage is empty", |reference, table, request| {
            with_field(reference.handle(table, request), "coverage", |set| {
                if set.is_null() { json!([]) } else { set.clone() }
            })
        }),
        Mutant::of_requests("DET-11", "a rebuild forgets the type", |reference, table, request| {
            with_field(reference.handle(table, request), "data_type", |_| Value::Null)
        }),
    ]
}

const ALWAYS_INFERS: Rulebook = Rulebook { recover: |_, _, infer| Ok((infer(), Origin::Inferred)), ..SPEC };

fn of_recovery() -> Vec<Mutant> {
    let recovering = |rule, name, recover| Mutant::of_rules(rule, name, Rulebook { recover, ..SPEC });
    let inferring = |rule, name, infer| Mutant::of_rules(rule, name, Rulebook { infer, ..SPEC });
    vec![
        recovering("REC-1", "the target before the record", |recorded, answer, infer| {
            recovery::recover(if answer.is_some() { 0 } else { recorded }, answer, infer)
        }),
        recovering("REC-2", "infer before asking the target", |recorded, _, infer| {
            recovery::recover(recorded, None, infer)
        }),
        inferring("REC-3", "the last value decides", |path, documents| {
            recovery::infer(path, &mut documents.collect::<Vec<_>>().into_iter().rev())
        }),
        inferring("REC-3", "a missing path decides", |path, documents| recovery::infer(path, &mut documents.take(1))),
        inferring("REC-4", "all null is INT64", |path, documents| {
            recovery::infer(path, &mut documents.chain([json!({ path: 0 }).to_string()]))
        }),
        recovering("REC-5", "an unknown type starts recovery", |recorded, answer, infer| {
            recovery::recover(recorded, answer, infer).or_else(|_| recovery::recover(0, answer, infer))
        }),
        Mutant::of_requests("REC-6", "a rewrite records its guess", |reference, table, request| match request {
            Request::Call {
                call: Call::RewriteDetails { new_target: target, trained_on: data_type, documents, .. },
            } => reference.handle(
                table,
                Request::Call { call: Call::TrainDetails { path: "v".into(), target, data_type, documents } },
            ),
            other => reference.handle(table, other),
        }),
        Mutant::of_rules("REC-8", "no target answers", Rulebook { target_answers: |_| false, ..SPEC }),
        Mutant::of_rules("REC-10", "later segments infer", ALWAYS_INFERS),
        Mutant::of_requests("REC-11", "each worker infers from its own fragment", |reference, table, request| {
            match request {
                Request::CreateIndex(mut index) if index.fragments.is_some() => {
                    index.fragments = Some(vec![vec![0]]);
                    let first = Rulebook { infer: |path, rows| recovery::infer(path, &mut rows.take(2)), ..SPEC };
                    let second =
                        Rulebook { infer: |path, rows| recovery::infer(path, &mut rows.skip(2)), ..ALWAYS_INFERS };
                    under(first, reference, table, Request::CreateIndex(index))?;
                    under(second, reference, table, Request::Optimize(Optimize { mode: OptimizeMode::Delta }))
                }
                other => reference.handle(table, other),
            }
        }),
        Mutant::of_rules(
            "REC-12",
            "numbers serve each other",
            Rulebook {
                serves_accessor: |index, accessor| {
                    [index, accessor].iter().all(|t| matches!(t, DataType::Int64 | DataType::Float64))
                        || index == accessor
                },
                ..SPEC
            },
        )
        .changing_rows(),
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
    let gating = |rule, name, gate| Mutant::of_rules(rule, name, Rulebook { gate, ..SPEC });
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
        Mutant::of_requests("VER-4", "maintenance has no gate", |reference, table, request| match request {
            Request::Optimize(_) | Request::Compact(_) => {
                under(Rulebook { gate: gate_ignoring_versions, ..SPEC }, reference, table, request)
            }
            other => reference.handle(table, other),
        }),
        Mutant::of_requests("VER-5", "an append drops a hidden index", |reference, table, request| {
            let segments = matches!(request, Request::Append(_)).then(|| state(reference, table).segments);
            for hidden in segments.into_iter().flatten().filter(|segment| segment.version > Some(10)) {
                reference.handle(table, Request::DropIndex(DropIndex { name: hidden.index }))?;
            }
            reference.handle(table, request)
        }),
        gating("VER-7", "vector details with settings have no ceiling", |scheme, any, version, ceilings| {
            version::gate(scheme, any, version.filter(|_| any.value.is_empty()), ceilings)
        }),
        gating("VER-9", "the wrapper's ceiling alone", |_, any, version, ceilings| {
            version::gate(Scheme::TargetVersion, any, version, ceilings)
        }),
        gating("VER-9", "the target's ceiling alone", |scheme, any, version, ceilings| {
            version::gate(scheme, any, version, &ceilings.clone().into_iter().chain([(IndexType::Json, 0)]).collect())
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
    let stamping = |rule, name, stamp| Mutant::of_rules(rule, name, Rulebook { stamp, ..SPEC });
    vec![
        stamping("VER-6", "the target's version is recorded nowhere", |_, wrapper, _| only(wrapper)),
        stamping("VER-8", "stamp the wrapper's version", |_, wrapper, _| only(wrapper)),
        stamping("VER-8", "copy the target's version", |_, _, target| only(target)),
        stamping("VER-8", "add the versions", |_, wrapper, target| only(wrapper + target)),
        Mutant::of_requests("VER-8", "a remap keeps the previous stamp", |reference, table, request| match request {
            Request::Call { call: Call::Stamp { previous_version: Some(previous), .. } } => {
                Ok(json!({ "index_version": previous }))
            }
            other => reference.handle(table, other),
        }),
        stamping("VER-10", "field 4 left out when 0", |scheme, wrapper, target| {
            if target == 0 { only(wrapper) } else { version::stamp(scheme, wrapper, target) }
        }),
    ]
}
