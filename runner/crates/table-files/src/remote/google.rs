//! Google Cloud Storage, with the two forms of credentials that Lance adds to those of its client.

use std::{env, sync::Arc, time::SystemTime};

use anyhow::{Context as _, Result};
use bytes::Bytes;
use object_store::{
    ClientOptions, StaticCredentialProvider,
    client::{HttpClient, HttpConnector, ReqwestConnector},
    gcp::{
        GcpCredential, GcpCredentialProvider, GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey as Key,
    },
};
use reqsign_core::{Context, Error, HttpSend, OsEnv, ProvideCredential};
use reqsign_file_read_tokio::TokioFileRead;
use reqsign_google::FileCredentialProvider;
use serde_json::Value;

use super::{renewed::Renewed, secrets, settings};
use crate::{Location, bounded::BoundedFile};

pub fn bucket(name: &str) -> Result<GoogleCloudStorage> {
    let settings = settings::of::<Key>();
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_client_options(ClientOptions::new().with_allow_http(settings::allows_http()));
    let has_account = [Key::ServiceAccount, Key::ServiceAccountKey].iter().any(|key| settings.contains_key(key));
    let external = settings.get(&Key::ApplicationCredentials).filter(|path| !has_account && is_external_account(path));
    if let Ok(bearer) = env::var("GOOGLE_STORAGE_TOKEN") {
        builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(GcpCredential { bearer })));
    } else if let Some(path) = external {
        builder = builder.with_credentials(workload_identity(path.clone())?);
    }
    let builder = settings.into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
    Ok(builder.with_bucket_name(name).with_retry(settings::retry()).build()?)
}

fn is_external_account(path: &str) -> bool {
    let read = || anyhow::Ok(serde_json::from_slice::<Value>(&BoundedFile::open(&Location::local(path))?.read_all()?)?);
    read().is_ok_and(|fields| fields["type"] == "external_account")
}

fn workload_identity(path: String) -> Result<GcpCredentialProvider> {
    let client = ReqwestConnector::default().connect(&ClientOptions::new().with_allow_http(settings::allows_http()))?;
    let context = Context::new().with_file_read(TokioFileRead).with_http_send(Sender(client)).with_env(OsEnv);
    Ok(Renewed::by(move || {
        let (provider, context) = (FileCredentialProvider::new(path.clone()), context.clone());
        async move {
            let token =
                provider.provide_credential(&context).await?.and_then(|it| it.token).context("Google gave no token")?;
            secrets::remember(&token.access_token);
            Ok((
                Arc::new(GcpCredential { bearer: token.access_token }),
                token.expires_at.map(|at| -> SystemTime { at.as_system_time() }),
            ))
        }
    }))
}

#[derive(Debug)]
struct Sender(HttpClient);

impl HttpSend for Sender {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let failed = |cause| Error::unexpected("the request for a token failed").with_source(cause);
        let (head, body) = self.0.execute(request.map(Into::into)).await.map_err(failed)?.into_parts();
        Ok(http::Response::from_parts(head, body.bytes().await.map_err(failed)?))
    }
}
