//! S3, Google Cloud Storage and Azure as stores. Only GET, HEAD and LIST are ever sent, and to DynamoDB only queries.

mod aws;
mod commits;
mod connect;
mod google;
mod renewed;
mod secrets;
mod settings;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    pin::pin,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use commits::Commits;
use futures_util::{StreamExt, TryStreamExt, future::OptionFuture, stream};
use object_store::{GetOptions, GetRange, ObjectStore, ObjectStoreExt, path::Path as Key};
use percent_encoding::percent_decode_str;
pub use secrets::{bare_url, without_secrets};
use tokio::runtime::{self, Runtime};

use crate::store::{Kind, Listing, Location, Object, Store, unless_interrupted};

/// Footers, and most manifests, fit into this end of a file. So opening one is one request.
const TAIL_BYTES: u64 = 64 << 10;
const MOST_TAILS: usize = 2048;
const RANGE_BYTES: usize = 4 << 20;
const CONCURRENT_REQUESTS: usize = 16;
/// The longest that a wait goes without a look at Ctrl-C.
const POLL: Duration = Duration::from_millis(100);

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    // It fails only if a provider is already set.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which no object store asks for")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
});
/// By `scheme://bucket`, so that the tables of a bucket share its connections and credentials.
static BUCKETS: Mutex<BTreeMap<String, Arc<Bucket>>> = Mutex::new(BTreeMap::new());

/// What a URI names. No request is made for the place itself.
pub(crate) fn locate(given: &str) -> Result<Location> {
    let named = given.split_once(&format!("?{}=", commits::PARAMETER));
    let named =
        named.filter(|(uri, table)| uri.starts_with(commits::SCHEME) && !table.is_empty() && !table.contains('&'));
    let (uri, commit_table) = named.map_or((given, None), |(uri, table)| (uri, Some(table)));
    let shown = bare_url(uri);
    ensure!(shown == uri, "{shown}: a URI takes no credentials and no query; put those in the environment");
    let (scheme, rest) = uri.split_once("://").unwrap_or_default();
    ensure!(scheme != commits::SCHEME || commit_table.is_some(), "{uri}: add ?{}=NAME", commits::PARAMETER);
    let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
    let (root, key) = (format!("{scheme}://{name}"), percent_decode_str(key.trim_matches('/')).decode_utf8_lossy());
    ensure!(
        !name.is_empty() && Key::parse(&key).is_ok(),
        "{uri}: expected SCHEME://BUCKET/PATH, with no empty part or `..`"
    );
    let (mut buckets, id) = (lock(&BUCKETS), format!("{root}?{}", commit_table.unwrap_or_default()));
    let bucket = match buckets.get(&id) {
        Some(bucket) => bucket.clone(),
        None => {
            let open = async {
                let commits = OptionFuture::from(commit_table.map(Commits::connect)).await.transpose()?;
                anyhow::Ok((connect::connect(scheme, name).await?, commits))
            };
            let opened = until_interrupted(runtime()?, open)?;
            let (store, commits) = opened.map_err(|cause| anyhow!("{uri}: {}", without_secrets(&cause.to_string())))?;
            let client = Client { store, runtime: runtime()? };
            let bucket = Bucket { root: root.clone().into(), client, commits, tails: Mutex::default() };
            buckets.entry(id).or_insert(Arc::new(bucket)).clone()
        }
    };
    Ok(Location::new(bucket, if key.is_empty() { root } else { format!("{root}/{key}") }))
}

/// What an engine's environment needs, to reach the store in which these paths and URIs are found here.
pub fn engine_variables(given: &[PathBuf]) -> Result<Vec<(String, String)>> {
    let is_of_s3 =
        |uri: &PathBuf| uri.to_string_lossy().split_once("://").is_some_and(|it| connect::OF_S3.contains(&it.0));
    if !given.iter().any(is_of_s3) {
        return Ok(Vec::new());
    }
    Ok(until_interrupted(runtime()?, async { aws::Aws::get().await.variables().await })?)
}

fn runtime() -> Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(|cause| anyhow!("{cause}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
struct Client {
    store: Arc<dyn ObjectStore>,
    runtime: &'static Runtime,
}

impl Client {
    fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        until_interrupted(self.runtime, request)?.map_err(|error| match error {
            object_store::Error::NotFound { .. } => not_found(),
            object_store::Error::InvalidPath { source } => io::Error::new(io::ErrorKind::InvalidFilename, source),
            error => io::Error::other(without_secrets(&with_root_cause(&error))),
        })
    }
}

fn until_interrupted<T>(runtime: &Runtime, work: impl Future<Output = T>) -> io::Result<T> {
    runtime.block_on(async {
        let mut work = pin!(work);
        loop {
            match tokio::time::timeout(POLL, &mut work).await {
                Ok(outcome) => return Ok(outcome),
                Err(_) => unless_interrupted()?,
            }
        }
    })
}

/// A key such as `exports//x.csv` is fine for a store, but the client refuses a listing that has one.
fn has_odd_key<T>(listing: &io::Result<T>) -> bool {
    listing.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidFilename)
}

fn not_found() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "there is no such object")
}

/// The outer messages leave out what happened, such as a refused connection.
fn with_root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string();
    let message = error.to_string();
    if message.contains(&root) { message } else { format!("{message}: {root}") }
}

struct Bucket {
    root: PathBuf,
    client: Client,
    commits: Option<Commits>,
    tails: Mutex<HashMap<Key, Arc<Tail>>>,
}

struct Tail {
    file_size: u64,
    bytes: Vec<u8>,
}

impl Bucket {
    fn key(&self, path: &Path) -> io::Result<Key> {
        let parts = path.strip_prefix(&self.root).map_err(io::Error::other)?.iter().map(|part| part.to_string_lossy());
        Key::parse(parts.collect::<Vec<_>>().join("/")).map_err(io::Error::other)
    }

    async fn tail(&self, key: Key) -> object_store::Result<Arc<Tail>> {
        if let Some(tail) = lock(&self.tails).get(&key) {
            return Ok(tail.clone());
        }
        let store = &self.client.store;
        let tail = match store.get_opts(&key, GetOptions::new().with_range(Some(GetRange::Suffix(TAIL_BYTES)))).await {
            Ok(found) => Tail { file_size: found.meta.size, bytes: found.bytes().await?.into() },
            // Azure takes no range from the end, and an empty object has no range at all.
            Err(error) if matches!(error, object_store::Error::NotSupported { .. }) || is_about_range(&error) => {
                let size = store.head(&key).await?.size;
                let range = size.saturating_sub(TAIL_BYTES)..size;
                Tail {
                    file_size: size,
                    bytes: if size == 0 { Vec::new() } else { store.get_range(&key, range).await?.into() },
                }
            }
            Err(error) => return Err(error),
        };
        let mut tails = lock(&self.tails);
        if tails.len() >= MOST_TAILS {
            tails.clear();
        }
        Ok(tails.entry(key).or_insert(Arc::new(tail)).clone())
    }

    /// The names of the files, and of the folders.
    fn children(&self, folder: &Path) -> io::Result<[Vec<OsString>; 2]> {
        let found = self.client.wait(self.client.store.list_with_delimiter(Some(&self.key(folder)?)))?;
        if found.objects.is_empty() && found.common_prefixes.is_empty() {
            return Err(not_found());
        }
        let name = |key: &Key| key.filename().map(OsString::from);
        let files = found.objects.iter().filter_map(|object| name(&object.location)).collect();
        Ok([files, found.common_prefixes.iter().filter_map(name).collect()])
    }

    /// The folders in `folder`, from the keys that sort after those with an empty part there.
    fn folders_past_odd_keys(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let (store, prefix) = (&self.client.store, self.key(folder)?);
        let keys = store.list_with_offset(Some(&prefix), &prefix.clone().join("0"));
        let names = keys.try_fold(BTreeSet::new(), async |mut names, object| {
            let parts: Vec<_> = object.location.prefix_match(&prefix).into_iter().flatten().take(2).collect();
            names.extend((parts.len() == 2).then(|| OsString::from(parts[0].as_ref())));
            Ok(names)
        });
        self.client.wait(names).map(Vec::from_iter)
    }
}

fn is_about_range(error: &object_store::Error) -> bool {
    error.to_string().to_ascii_lowercase().contains("range")
}

impl Store for Bucket {
    fn kind(&self, path: &Path) -> io::Result<Kind> {
        match self.is(path, Kind::Folder)? || path == self.root {
            true => Ok(Kind::Folder),
            false => self.open(path).map(|_| Kind::File),
        }
    }

    fn is(&self, path: &Path, kind: Kind) -> io::Result<bool> {
        match kind {
            Kind::File => self.open(path).map(|_| true),
            Kind::Folder => {
                let first = self.client.wait(self.client.store.list(Some(&self.key(path)?)).try_next());
                Ok(has_odd_key(&first) || first?.is_some())
            }
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        Ok(self.children(folder)?.concat())
    }

    fn folders(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let folders = self.children(folder).map(|[_, folders]| folders);
        if has_odd_key(&folders) { self.folders_past_odd_keys(folder) } else { folders }
    }

    fn first_files(&self, folder: &Path, enough: usize) -> io::Result<Listing> {
        let prefix = self.key(folder)?;
        let found: Vec<_> = self.client.wait(self.client.store.list(Some(&prefix)).take(enough).try_collect())?;
        let below =
            |key: &Key| Some(OsString::from(key.as_ref().strip_prefix(prefix.as_ref())?.trim_start_matches('/')));
        let (names, sizes) = found.iter().filter_map(|object| Some((below(&object.location)?, object.size))).unzip();
        if found.is_empty() { Err(not_found()) } else { Ok(Listing { names, sizes, is_whole: found.len() < enough }) }
    }

    fn open(&self, path: &Path) -> io::Result<Object> {
        let key = self.key(path)?;
        let tail = self.client.wait(self.tail(key.clone()))?;
        let file = RemoteFile { client: self.client.clone(), key, tail };
        Ok(Object { size: file.tail.file_size, read_at: Box::new(move |at, buffer| file.read_at(at, buffer)) })
    }

    fn uri(&self, path: &Path) -> io::Result<PathBuf> {
        let key = self.key(path)?.as_ref().replace('%', "%25").replace('#', "%23").replace('?', "%3F");
        // Through its commit store, even a reader writes: it finishes a commit that was left half done.
        Ok(format!("{}/{key}", self.root.to_string_lossy().replacen(commits::SCHEME, "s3", 1)).into())
    }

    fn commit_table(&self) -> Option<&str> {
        Some(&self.commits.as_ref()?.table)
    }

    fn newest_commit(&self, table: &Path) -> io::Result<Option<(u64, PathBuf)>> {
        let Some(commits) = &self.commits else { return Ok(None) };
        let newest = until_interrupted(self.client.runtime, commits.newest(self.key(table)?.as_ref()))?;
        let failed =
            |cause| io::Error::other(without_secrets(&format!("the DynamoDB table `{}`: {cause:#}", commits.table)));
        Ok(newest.map_err(failed)?.map(|(version, key)| (version, self.root.join(key))))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn prefetch(&self, paths: &[&Path]) -> io::Result<()> {
        let keys = paths.iter().filter_map(|path| self.key(path).ok()).take(MOST_TAILS / 2);
        let fetches = stream::iter(keys).map(|key| self.tail(key)).buffer_unordered(CONCURRENT_REQUESTS);
        self.client.wait(fetches.try_for_each(async |_| Ok(())))
    }
}

struct RemoteFile {
    client: Client,
    key: Key,
    tail: Arc<Tail>,
}

impl RemoteFile {
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        let short = || io::Error::other("the store gave fewer bytes than were asked for");
        let tail_start = self.tail.file_size.saturating_sub(self.tail.bytes.len() as u64);
        let (front, back) = buffer.split_at_mut(tail_start.saturating_sub(position).min(buffer.len() as u64) as usize);
        let cached = self.tail.bytes.get(position.saturating_sub(tail_start) as usize..);
        back.copy_from_slice(cached.and_then(|cached| cached.get(..back.len())).ok_or_else(short)?);

        let ranges = (position..).step_by(RANGE_BYTES).zip(front.chunks(RANGE_BYTES));
        let reads =
            ranges.map(|(start, part)| self.client.store.get_range(&self.key, start..start + part.len() as u64));
        let parts: Vec<_> = self.client.wait(stream::iter(reads).buffered(CONCURRENT_REQUESTS).try_collect())?;
        for (place, part) in front.chunks_mut(RANGE_BYTES).zip(parts) {
            place.copy_from_slice(part.get(..place.len()).ok_or_else(short)?);
        }
        Ok(())
    }
}
