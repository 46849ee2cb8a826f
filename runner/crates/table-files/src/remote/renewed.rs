//! A credential that a provider's library fetches, and that is fetched again before it expires.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use futures_util::future::BoxFuture;
use object_store::CredentialProvider;
use tokio::sync::Mutex;

const MARGIN: Duration = Duration::from_secs(60);

/// With the time at which it expires, if it does.
type Dated<T> = (Arc<T>, Option<SystemTime>);

pub struct Renewed<T> {
    fetch: Box<dyn Fn() -> BoxFuture<'static, Result<Dated<T>>> + Send + Sync>,
    held: Mutex<Option<Dated<T>>>,
}

impl<T> Renewed<T> {
    pub fn by<F>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Arc<Self>
    where
        F: Future<Output = Result<Dated<T>>> + Send + 'static,
    {
        Arc::new(Self { fetch: Box::new(move || Box::pin(fetch())), held: Mutex::default() })
    }
}

impl<T> fmt::Debug for Renewed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a credential")
    }
}

#[async_trait::async_trait]
impl<T: Send + Sync> CredentialProvider for Renewed<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let mut held = self.held.lock().await;
        match held.as_ref().filter(|(_, expiry)| expiry.is_none_or(|expiry| SystemTime::now() + MARGIN < expiry)) {
            Some((credential, _)) => Ok(credential.clone()),
            None => {
                let failed =
                    |cause| object_store::Error::Generic { store: "credentials", source: format!("{cause:#}").into() };
                Ok(held.insert((self.fetch)().await.map_err(failed)?).0.clone())
            }
        }
    }
}
