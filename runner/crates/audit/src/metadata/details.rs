//! Details that do not decode, unknown types, and the version and type of a JSON index.

use anyhow::Result;
use conformance_spec::model::{DataType, DetailsType};
use reference_impl::rules::{
    details::JsonDetails,
    recovery::{self, Origin},
    version::{self, Stamp},
};

use crate::{
    CheckId,
    finding::{Finding, Severity},
    subject::Subject,
    table::Segment,
};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    if subject.index.column.is_none() {
        let message = "The index is over a field that the schema does not have.";
        findings.push(Finding::error(CheckId::MissingColumn, "DET-10", message));
    }
    let mut types = Vec::new();
    for segment in &subject.index.segments {
        let label = segment.label();
        if let Err(cause) = &segment.details {
            let message = format!("The details of segment {label} do not decode, so no reader can use it ({cause}).");
            findings.push(Finding::error(CheckId::MalformedDetails, "DET-5", message));
        } else if let Some(json) = segment.json() {
            findings.extend(check_stamp(subject, segment, json));
            types.extend(check_type(subject, segment, json, findings).map(|data_type| (label, data_type)));
        } else if segment.storage.is_none() {
            let why = match &segment.metadata.index_details {
                Some(details) => {
                    format!("its type `{}` is unknown; a release that does not know it scans instead", details.type_url)
                }
                None => "neither details nor files tell its type".to_owned(),
            };
            let what = format!("the version, stale entries and known damage of segment {label}");
            findings.push(Finding::unchecked(CheckId::UnknownType, "VER-2", &what, why));
        }
    }
    if !recovery::types_agree(&types.iter().map(|&(_, data_type)| data_type).collect::<Vec<_>>()) {
        types.dedup_by_key(|(_, data_type)| *data_type);
        let each: Vec<_> = types.iter().map(|(label, data_type)| format!("{label} is {data_type}")).collect();
        let message = format!("The segments disagree on the type, so queries lose rows or fail: {}.", each.join(", "));
        findings.push(Finding::error(CheckId::TypesDisagree, "REC-11", message));
    }
    let kind = |segment: &Segment| (segment.storage, segment.json().map(|json| json.path.clone()));
    let kinds: Vec<_> = subject.index.segments.iter().filter(|segment| segment.storage.is_some()).map(kind).collect();
    if kinds.windows(2).any(|pair| pair[0] != pair[1]) {
        let message = "The segments disagree on the kind of index or on the JSON path, yet answer the same queries.";
        findings.push(Finding::error(CheckId::KindsDisagree, "QRY-7", message));
    }
    Ok(())
}

fn check_stamp(subject: &Subject, segment: &Segment, json: &JsonDetails) -> Option<Finding> {
    let (target, lowest) = (segment.storage?, subject.facts(segment)?.lowest_version);
    let stamp = Stamp { index_version: segment.version(), target_version: json.target_version };
    // Nothing else tells the version of the target's files, so believe field 4 unless it is impossibly low.
    let recorded = json.target_version.and_then(|version| i32::try_from(version).ok());
    if version::records_target(stamp, recorded.unwrap_or(lowest).max(lowest)) {
        return None;
    }
    let message = format!(
        "Segment {} is stamped {}, but its {target} files have version {lowest} or later. No reader will notice when \
         it cannot read them.",
        segment.label(),
        stamp.index_version
    );
    Some(Finding::error(CheckId::StampedBelowTarget, "VER-6", message).rated(Severity::Note))
}

/// Returns the type of the segment's keys, if anything tells it.
fn check_type(
    subject: &Subject,
    segment: &Segment,
    json: &JsonDetails,
    findings: &mut Vec<Finding>,
) -> Option<DataType> {
    let (label, in_files) = (segment.label(), segment.type_in_files());
    let mut warn =
        |check, rule, severity, message: String| findings.push(Finding::error(check, rule, message).rated(severity));
    let Ok(authoritative) = recovery::authoritative_type(json.target_data_type, in_files) else {
        let number = json.target_data_type;
        let message = format!("Segment {label} records the unknown type {number}. Some releases use it all the same.");
        warn(CheckId::UnknownDataType, "REC-5", Severity::Warning, message);
        return in_files;
    };
    match (authoritative, in_files) {
        (Some((recorded, Origin::Recorded)), Some(in_files)) if recorded != in_files => {
            let message = format!("Segment {label} records the type {recorded}, but its files hold {in_files}.");
            warn(CheckId::TypeContradictsFiles, "DET-7", Severity::Error, message);
        }
        (Some((DataType::LargeBinary, _)), _) => {
            let message = format!("Segment {label} holds arrays or objects, so no query can use it.");
            let finding = Finding::error(CheckId::UselessType, "DET-13", message).rated(Severity::Warning);
            findings.push(finding.mended_by(subject.mender.drop_for(subject.mender.current)));
        }
        (Some((_, Origin::Recorded)), _) => {}
        (told, _) => {
            // Only of a btree do releases ask the type. For the others, each delta guesses its own.
            let is_asked = told.is_some() && segment.storage == Some(DetailsType::Btree);
            let outlook = if is_asked {
                "A delta takes the type from the files"
            } else {
                "A delta may infer another type from its own rows"
            };
            let files = told.map_or("keep none".to_owned(), |(data_type, _)| format!("hold {data_type}"));
            let recorders = subject.known.record_json_types;
            let message =
                format!("Segment {label} records no type, as only {recorders} do; its files {files}. {outlook}.");
            warn(CheckId::NoRecordedType, "DET-7", Severity::Note, message);
        }
    }
    in_files.or(authoritative.map(|(data_type, _)| data_type))
}
