//! Keeps credentials out of messages. Servers and clients quote requests in their errors.

use std::{
    env,
    sync::{Mutex, PoisonError},
};

/// Parts of the names of variables that hold a secret.
const SECRET_NAMES: [&str; 6] = ["SECRET", "TOKEN", "KEY", "PASSWORD", "SAS", "CONNECTION_STRING"];
/// A shorter value would also be found in harmless text.
const SHORTEST_SECRET: usize = 6;
/// The client puts the status after this, and then a colon and the body of the reply.
const STATUS: &str = "status code:";
/// How a body, or a quoted request, begins.
const QUOTED_STARTS: [&str; 8] =
    ["<?xml", "<error", "<html", "<!doctype", "authorization:", "aws4-hmac", "x-amz-security-token:", "bearer "];

/// Those that no variable has, such as a profile's.
static FETCHED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn remember(secret: &str) {
    FETCHED.lock().unwrap_or_else(PoisonError::into_inner).push(secret.to_owned());
}

pub fn without_secrets(message: &str) -> String {
    let is_secret = |name: &str| SECRET_NAMES.iter().any(|part| name.to_ascii_uppercase().contains(part));
    let variables = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_secret));
    let mut secrets = FETCHED.lock().unwrap_or_else(PoisonError::into_inner).clone();
    secrets.extend(variables.filter_map(|(_, value)| value.into_string().ok()));
    hide(message, &secrets)
}

fn hide(message: &str, secrets: &[String]) -> String {
    // The body of a reply can hold the signed request, with a token that no variable has.
    let lower = message.to_ascii_lowercase();
    let after_status = lower.find(STATUS).map(|at| at + STATUS.len()).and_then(|at| Some(at + lower[at..].find(':')?));
    let body = QUOTED_STARTS.iter().filter_map(|start| lower.find(start)).chain(after_status).min();
    let (prose, body) = message.split_at(body.unwrap_or(message.len()));
    let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map_or("", |(code, _)| code);
    let words: Vec<String> = prose.split_whitespace().chain(code.split_whitespace()).map(bare_url).collect();
    let secrets = secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.fold(words.join(" "), |text, secret| text.replace(secret, "***"))
}

/// A word, without the user and the query if it is a URL.
pub fn bare_url(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
    // A secret key can hold a slash, so the user does not end at the first one.
    let names_container = ["az", "abfss"].iter().any(|own| scheme.ends_with(own));
    let has_user = |(before, _): &(&str, &str)| before.contains(':') || !(before.contains('/') || names_container);
    let rest = rest.split('?').next().unwrap_or_default();
    format!("{scheme}://{}", rest.rsplit_once('@').filter(has_user).map_or(rest, |(_, after)| after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_request_loses_its_secrets() {
        let message =
            "GET https://me:p/w@host/t?sig=abc for hunter22 failed: <?xml?><Error><Code>Denied</Code>token:xyz";
        assert_eq!(
            hide(message, &["hunter22".to_owned(), "1".to_owned()]),
            "GET https://host/t for *** failed: Denied"
        );
        for quoting in [
            "status code: 502 Bad Gateway: GET /t\nX-Token: xyz\nAuthorization: AWS4-HMAC-SHA256 Signature=abc",
            "status code: 502 Bad Gateway authorization: SharedKey me:abc",
        ] {
            assert_eq!(hide(quoting, &[]), "status code: 502 Bad Gateway");
        }
        for harmless in ["s3://bucket/a@b/t.lance", "abfss://container@account.dfs.core.windows.net/t.lance"] {
            assert_eq!(bare_url(harmless), harmless);
        }
        assert_eq!(bare_url("az://me:key@account/t.lance"), "az://account/t.lance");
    }
}
