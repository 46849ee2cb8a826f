//! When an error of Lance is no failure. `adapters/refusals.json` lists the documented refusals, for all adapters.

use std::{collections::BTreeMap, sync::LazyLock};

use conformance_spec::model::{Failure, Hello, Step};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::adapter::RequestError;

const LIST: &str = include_str!("../../../../../adapters/refusals.json");
static REFUSALS: LazyLock<Vec<Refusal>> = LazyLock::new(|| serde_json::from_str(LIST).unwrap_or_default());
/// Lance's words for a fault of its own.
const INTERNAL: [&str; 2] = ["Encountered internal error", "Please file a bug report"];
const LATENESS: [&str; 7] = ["conflict", "incompatible", "concurrent", "cleaned up", "not found", "schema", "field"];
const TOO_NEW: [&str; 2] = ["cannot be read by this version", "cannot be written by this version"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Refusal {
    /// For each field, the values that the request may have. Null stands for an absent field.
    request: BTreeMap<String, Vec<Value>>,
    /// The message holds these texts, in this order.
    says: Vec<String>,
    /// Major releases of Lance. With no `to`, the newest that was tried still refuses.
    from: u32,
    to: Option<u32>,
    #[serde(rename = "source")]
    _source: String,
    #[serde(default, rename = "trap")]
    _trap: Option<String>,
}

impl Refusal {
    fn is_said_in(&self, message: &str) -> bool {
        self.says.iter().try_fold(message, |rest, text| Some(rest.split_once(text)?.1)).is_some()
    }
}

/// The circumstances of one step.
pub struct Scene<'a> {
    pub hello: &'a Hello,
    pub step: &'a Step,
    /// No other release has written to the table.
    pub is_own_table: bool,
    pub may_be_excused: bool,
}

impl Scene<'_> {
    /// Makes `unsupported` of a documented refusal, and a refusal of what an adapter must not excuse.
    pub fn judge(&self, error: RequestError) -> RequestError {
        let RequestError::Failed(failure) = error else { return error };
        RequestError::Failed(match failure {
            Failure::Refused(message) if self.excuses(&message) => Failure::Unsupported(message),
            Failure::Unsupported(message) if self.overrules(&message) => Failure::Refused(message),
            other => other,
        })
    }

    /// Whether an excuse that the adapter made by itself, as those of the first release do, cannot apply.
    fn overrules(&self, message: &str) -> bool {
        is_inexcusable(message, self.is_own_table)
            || (!self.may_be_excused && REFUSALS.iter().any(|refusal| refusal.is_said_in(message)))
    }

    fn excuses(&self, message: &str) -> bool {
        let major = |version: &String| version.split('.').next()?.parse::<u32>().ok();
        let Some(release) = self.hello.lance.as_ref().and_then(major) else { return false };
        let request = json!(self.step);
        let applies = |refusal: &Refusal| {
            (refusal.from..=refusal.to.unwrap_or(u32::MAX)).contains(&release)
                && refusal.request.iter().all(|(field, values)| values.contains(&request[field]))
                && refusal.is_said_in(message)
        };
        self.may_be_excused && !is_inexcusable(message, self.is_own_table) && REFUSALS.iter().any(applies)
    }
}

/// Whether a refusal is the engine's choice, and so can be one that a case merely allows. Where a case demands one,
/// any error will do: Lance reports some bad input as internal.
pub fn is_deliberate(message: &str) -> bool {
    !is_inexcusable(message, true)
}

/// Whether Lance's refusal of a late write can be about what came between. Any other would hide that it never raced.
pub fn is_about_another_writer(message: &str) -> bool {
    let message = message.to_lowercase();
    LATENESS.iter().any(|text| message.contains(text))
}

fn is_inexcusable(message: &str, is_own_table: bool) -> bool {
    let says = |texts: &[&str]| texts.iter().any(|text| message.contains(text));
    says(&INTERNAL) || (is_own_table && says(&TOO_NEW))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::Corpus;

    #[test]
    fn each_refusal_names_its_request_its_releases_and_its_source() {
        let corpus = Corpus::load(None, |_, _| Ok(())).unwrap();
        for refusal in serde_json::from_str::<Vec<Refusal>>(LIST).unwrap() {
            assert!(refusal.request.contains_key("op") && refusal.to.is_none_or(|to| refusal.from <= to));
            assert!(refusal.says.concat().len() > 25 && !refusal._source.is_empty(), "{:?}", refusal.says);
            assert!(refusal._trap.as_ref().is_none_or(|id| corpus.find(id).is_some()), "{:?}", refusal._trap);
        }
    }
}
