//! Lance can keep its indexes in a cache on disk, which stores each entry as bytes. With `SWITCH` set, each entry takes
//! that way and back before it is used.

use std::{env, pin::Pin, sync::Arc};

use async_trait::async_trait;
use lance::{Dataset, dataset::builder::DatasetBuilder, session::Session};
use lance_core::{
    Error, Result,
    cache::{CacheBackend, CacheCodec, CacheEntry, InternalCacheKey, MokaCacheBackend},
};

const SWITCH: &str = "LANCE_RS_ADAPTER_SERIALIZES_CACHE";
const CAPACITY: usize = 1 << 30;

pub fn session() -> Arc<Session> {
    Arc::new(match env::var_os(SWITCH) {
        Some(_) => {
            let cache = ThroughBytes(MokaCacheBackend::with_capacity(CAPACITY));
            Session::with_index_cache_backend(Arc::new(cache), CAPACITY, Arc::default())
        }
        None => Session::default(),
    })
}

/// As a new process would.
pub async fn open(folder: &str) -> Result<Dataset> {
    DatasetBuilder::from_uri(folder).with_session(session()).load().await
}

#[derive(Debug)]
struct ThroughBytes(MokaCacheBackend);

fn there_and_back(entry: CacheEntry, codec: Option<CacheCodec>) -> Result<CacheEntry> {
    let Some(codec) = codec else { return Ok(entry) };
    let mut bytes = Vec::new();
    codec.serialize(&entry, &mut bytes)?;
    codec.deserialize(&bytes.into()).hit().ok_or_else(|| Error::internal("a cache entry cannot be read back"))
}

#[async_trait]
impl CacheBackend for ThroughBytes {
    async fn get(&self, key: &InternalCacheKey, codec: Option<CacheCodec>) -> Option<CacheEntry> {
        self.0.get(key, codec).await
    }

    async fn insert(&self, key: &InternalCacheKey, entry: CacheEntry, size: usize, codec: Option<CacheCodec>) {
        if let Ok(entry) = there_and_back(entry, codec) {
            self.0.insert(key, entry, size, codec).await;
        }
    }

    async fn get_or_insert<'a>(
        &self,
        key: &InternalCacheKey,
        loader: Pin<Box<dyn Future<Output = Result<(CacheEntry, usize)>> + Send + 'a>>,
        codec: Option<CacheCodec>,
    ) -> Result<(CacheEntry, bool)> {
        let loaded = async move { loader.await.and_then(|(entry, size)| Ok((there_and_back(entry, codec)?, size))) };
        self.0.get_or_insert(key, Box::pin(loaded), codec).await
    }

    async fn clear(&self) {
        self.0.clear().await;
    }

    async fn num_entries(&self) -> usize {
        self.0.num_entries().await
    }

    async fn size_bytes(&self) -> usize {
        self.0.size_bytes().await
    }
}
