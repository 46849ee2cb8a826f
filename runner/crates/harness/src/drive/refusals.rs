//! When an error of Lance is no failure. `adapters/refusals.json` lists the documented refusals, for all adapters.

use std::{collections::BTreeMap, sync::LazyLock};

use conformance_spec::model::{ErrorKind, Failure, Hello, Step};
use engines::RequestError;
use serde::Deserialize;
use serde_json::{Value, json};

const LIST: &str = include_str!("../../../../../adapters/refusals.json");
static REFUSALS: LazyLock<Vec<Refusal>> = LazyLock::new(|| serde_json::from_str(LIST).unwrap_or_default());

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
        match error.clone() {
            RequestError::Failed(Failure::Refused(message), kind) if self.excuses(&error, &message) => {
                RequestError::Failed(Failure::Unsupported(message), kind)
            }
            RequestError::Failed(Failure::Unsupported(message), kind) if self.overrules(&error, &message) => {
                RequestError::Failed(Failure::Refused(message), kind)
            }
            _ => error,
        }
    }

    /// Whether an excuse that the adapter made by itself cannot apply.
    fn overrules(&self, error: &RequestError, message: &str) -> bool {
        is_inexcusable(error, self.is_own_table)
            || (!self.may_be_excused && REFUSALS.iter().any(|refusal| refusal.is_said_in(message)))
    }

    fn excuses(&self, error: &RequestError, message: &str) -> bool {
        let Some(release) = self.hello.lance.as_deref().and_then(engines::major_of) else { return false };
        let request = json!(self.step);
        let applies = |refusal: &Refusal| {
            (refusal.from..=refusal.to.unwrap_or(u32::MAX)).contains(&release)
                && refusal.request.iter().all(|(field, values)| values.contains(&request[field]))
                && refusal.is_said_in(message)
        };
        self.may_be_excused && !is_inexcusable(error, self.is_own_table) && REFUSALS.iter().any(applies)
    }
}

/// Whether it is a refusal by the engine's choice, and so can be one that a case merely allows. Where a case demands
/// one, any will do: Lance reports some bad input as internal.
pub fn is_deliberate(error: &RequestError) -> bool {
    matches!(error, RequestError::Failed(Failure::Refused(_), _)) && !is_inexcusable(error, true)
}

fn is_inexcusable(error: &RequestError, is_own_table: bool) -> bool {
    error.is(ErrorKind::Internal) || (is_own_table && error.is(ErrorKind::TooNew))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_names_its_request_its_releases_and_its_source() {
        for refusal in serde_json::from_str::<Vec<Refusal>>(LIST).unwrap() {
            assert!(refusal.request.contains_key("op") && refusal.to.is_none_or(|to| refusal.from <= to));
            assert!(refusal.says.concat().len() > 25 && !refusal._source.is_empty(), "{:?}", refusal.says);
        }
    }
}
