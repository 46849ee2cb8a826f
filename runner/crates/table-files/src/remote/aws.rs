//! Where S3 is, and who asks. The order is Lance's, and the credentials come from the chain of AWS's own library.

use std::{collections::HashMap, env, sync::Arc};

use anyhow::{Context, Result, ensure};
use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::provider::ProvideCredentials;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use object_store::{
    ClientOptions, StaticCredentialProvider,
    aws::{
        AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential, AwsCredentialProvider,
        resolve_bucket_region,
    },
};
use tokio::sync::OnceCell;

use super::{renewed::Renewed, secrets, settings};

/// Lance's, where nothing names one.
const DEFAULT_REGION: &str = "us-west-2";

pub struct Aws {
    settings: HashMap<Key, String>,
    /// Unless it is Amazon's.
    pub endpoint: Option<String>,
    pub credentials: AwsCredentialProvider,
}

impl Aws {
    /// It is resolved once for all buckets, so a profile's command runs once.
    pub async fn get() -> &'static Self {
        static AWS: OnceCell<Aws> = OnceCell::const_new();
        AWS.get_or_init(Self::resolve).await
    }

    async fn resolve() -> Self {
        let settings = settings::of::<Key>();
        let given = |key| settings.get(&key).cloned();
        let endpoint = match given(Key::S3Endpoint).or(given(Key::Endpoint)) {
            // Lance takes no endpoint from the default profile.
            None if env::var_os("AWS_PROFILE").is_some() => config().await.endpoint_url().map(str::to_owned),
            endpoint => endpoint,
        };
        let credentials: AwsCredentialProvider = match given(Key::AccessKeyId).zip(given(Key::SecretAccessKey)) {
            Some((key_id, secret_key)) => {
                Arc::new(StaticCredentialProvider::new(AwsCredential { key_id, secret_key, token: given(Key::Token) }))
            }
            None => Renewed::by(async || {
                let chain = config().await.credentials_provider().context("AWS has no provider")?;
                let found = chain.provide_credentials().await.context("AWS gave none")?;
                let (secret_key, token) =
                    (found.secret_access_key().to_owned(), found.session_token().map(str::to_owned));
                token.iter().chain([&secret_key]).for_each(|secret| secrets::remember(secret));
                Ok((
                    Arc::new(AwsCredential { key_id: found.access_key_id().to_owned(), secret_key, token }),
                    found.expiry(),
                ))
            }),
        };
        Self { settings, endpoint, credentials }
    }

    /// For all but Amazon's buckets, which know their own.
    pub async fn region(&self) -> String {
        if let Some(region) = self.settings.get(&Key::Region) {
            return region.clone();
        }
        config().await.region().map_or(DEFAULT_REGION.to_owned(), |region| region.to_string())
    }

    pub fn client_options(&self) -> ClientOptions {
        let own = self
            .settings
            .iter()
            .filter_map(|(key, value)| if let Key::Client(key) = key { Some((*key, value)) } else { None });
        own.fold(ClientOptions::new(), |options, (key, value)| options.with_config(key, value))
            .with_allow_http(settings::allows_http())
    }

    pub async fn bucket(&self, name: &str) -> Result<AmazonS3> {
        let region = match self.endpoint.is_some() || self.settings.contains_key(&Key::Region) {
            true => self.region().await,
            false => resolve_bucket_region(name, &self.client_options()).await?,
        };
        let mut builder =
            self.settings.iter().fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(*key, value));
        if let Some(endpoint) = &self.endpoint {
            ensure!(
                !endpoint.starts_with("http://") || settings::allows_http(),
                "the endpoint is plain HTTP, which Lance takes only with AWS_ALLOW_HTTP=true"
            );
            builder = builder.with_endpoint(endpoint);
        }
        if name.ends_with("--x-s3") {
            builder = builder.with_s3_express(true);
        }
        let builder = builder.with_bucket_name(name).with_region(region).with_credentials(self.credentials.clone());
        Ok(builder.with_client_options(self.client_options()).with_retry(settings::retry()).build()?)
    }

    /// The variables by which every release of Lance reaches this same store. Older ones read no endpoint from a profile,
    /// and differ in which of two names they take.
    pub async fn variables(&self) -> Vec<(String, String)> {
        let Some(endpoint) = &self.endpoint else { return Vec::new() };
        let region = self.region().await;
        let others = settings::variables::<Key>().map(|(name, key, _)| (name, key));
        let names = [("AWS_ENDPOINT".to_owned(), Key::Endpoint), ("AWS_REGION".to_owned(), Key::Region)]
            .into_iter()
            .chain(others);
        let resolved = |(name, key)| match key {
            Key::Endpoint => Some((name, endpoint.clone())),
            Key::Region => Some((name, region.clone())),
            _ => None,
        };
        Vec::from_iter(std::collections::BTreeMap::from_iter(names.filter_map(resolved)))
    }
}

/// What AWS's library makes of the variables and of the profile. It is loaded only if the variables leave something open.
async fn config() -> &'static SdkConfig {
    static CONFIG: OnceCell<SdkConfig> = OnceCell::const_new();
    let https =
        || aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https();
    CONFIG.get_or_init(|| aws_config::defaults(BehaviorVersion::latest()).http_client(https()).load()).await
}
