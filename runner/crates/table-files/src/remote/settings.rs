//! The settings of a store, from the variables that Lance reads.

use std::{collections::HashMap, env, hash::Hash, str::FromStr, time::Duration};

use object_store::RetryConfig;

const RETRIES: u64 = 5;
const RETRY_SECONDS: u64 = 60;

/// Each variable whose name in lower case is a setting, in the order of the environment.
pub fn variables<Key: FromStr>() -> impl Iterator<Item = (String, Key, String)> {
    let all = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let given = all.filter(|(_, value)| !value.is_empty());
    given.filter_map(|(name, value)| name.to_ascii_lowercase().parse().ok().map(|key| (name, key, value)))
}

/// Of two names for one setting, Lance takes the first.
pub fn of<Key: FromStr + Hash + Eq>() -> HashMap<Key, String> {
    let mut settings = HashMap::new();
    variables().for_each(|(_, key, value)| _ = settings.entry(key).or_insert(value));
    settings
}

/// Each of these names holds for every store.
pub fn allows_http() -> bool {
    let is_yes = |value: String| ["1", "true", "on", "yes", "y"].contains(&value.to_ascii_lowercase().as_str());
    let names = ["ALLOW_HTTP", "AWS_ALLOW_HTTP", "AZURE_STORAGE_ALLOW_HTTP", "AZURE_STORAGE_USE_HTTP"];
    names.iter().any(|name| env::var(name).is_ok_and(is_yes))
}

pub fn retry() -> RetryConfig {
    let number = |name, default| env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(default);
    RetryConfig {
        max_retries: number("OBJECT_STORE_CLIENT_MAX_RETRIES", RETRIES) as usize,
        retry_timeout: Duration::from_secs(number("OBJECT_STORE_CLIENT_RETRY_TIMEOUT", RETRY_SECONDS)),
        ..RetryConfig::default()
    }
}
