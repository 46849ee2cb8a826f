//! A client for a bucket, set up from the environment as Lance would.

use std::{env, str::FromStr, sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use object_store::{
    ClientOptions, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key, resolve_bucket_region},
    azure::{AzureConfigKey, MicrosoftAzureBuilder},
    gcp::{GoogleCloudStorageBuilder, GoogleConfigKey},
};

const RETRIES: u64 = 5;
const RETRY_SECONDS: u64 = 60;

pub async fn connect(scheme: &str, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
    // It fails only if a provider is already set.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which no object store asks for")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(match scheme {
        "s3" => Arc::new(s3(bucket).await?.with_retry(retry()).build()?),
        "gs" => {
            let configure = |builder: GoogleCloudStorageBuilder, (key, value)| builder.with_config(key, value);
            let builder = settings::<GoogleConfigKey>().fold(GoogleCloudStorageBuilder::new(), configure);
            Arc::new(builder.with_bucket_name(bucket).with_retry(retry()).build()?)
        }
        "az" => {
            let configure = |builder: MicrosoftAzureBuilder, (key, value)| builder.with_config(key, value);
            let mut builder = settings::<AzureConfigKey>().fold(MicrosoftAzureBuilder::new(), configure);
            let says_yes =
                |name: &&str| env::var(name).is_ok_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
            if ["AZURE_STORAGE_ALLOW_HTTP", "AZURE_STORAGE_USE_HTTP"].iter().any(says_yes) {
                builder = builder.with_allow_http(true);
            }
            Arc::new(builder.with_container_name(bucket).with_retry(retry()).build()?)
        }
        _ => bail!("expected a folder, or a URI that starts with s3://, gs:// or az://"),
    })
}

async fn s3(bucket: &str) -> Result<AmazonS3Builder> {
    let builder =
        settings::<S3Key>().fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
    let has = |key| builder.get_config_value(&key).is_some();
    // Otherwise the machine's own role would stand in for the profile, unasked.
    ensure!(
        has(S3Key::AccessKeyId) || env::var_os("AWS_PROFILE").is_none(),
        "profiles are not read; first run: eval \"$(aws configure export-credentials --format env)\""
    );
    let is_placed = [S3Key::Region, S3Key::DefaultRegion, S3Key::Endpoint, S3Key::S3Endpoint].into_iter().any(has);
    let builder = builder.with_bucket_name(bucket);
    Ok(if is_placed {
        builder
    } else {
        builder.with_region(resolve_bucket_region(bucket, &ClientOptions::new()).await?)
    })
}

/// Each variable whose name in lower case is a setting. The longer name comes last and wins: `AWS_REGION` over `REGION`.
fn settings<Key: FromStr>() -> impl Iterator<Item = (Key, String)> {
    let mut variables: Vec<(String, String)> =
        env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect();
    variables.retain(|(_, value)| !value.is_empty());
    variables.sort_by_key(|(name, _)| name.len());
    variables.into_iter().filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)))
}

fn retry() -> RetryConfig {
    let number = |name, default| env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(default);
    RetryConfig {
        max_retries: number("OBJECT_STORE_CLIENT_MAX_RETRIES", RETRIES) as usize,
        retry_timeout: Duration::from_secs(number("OBJECT_STORE_CLIENT_RETRY_TIMEOUT", RETRY_SECONDS)),
        ..RetryConfig::default()
    }
}
