//! A folder of scratch tables as an S3 bucket on loopback, which can hold one request of a writer.

mod gate;
mod s3;

use std::{
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, Result};
use conformance_spec::wording::clip;
use gate::Gate;
pub use gate::Point;
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response, StatusCode,
    body::{Bytes, Incoming},
    header::AUTHORIZATION,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::runtime::{self, Runtime};

use crate::{RequestError, Table};

/// Only the requests of the late one are held.
#[derive(Debug, Clone, Copy)]
pub enum Writer {
    Late,
    Other,
}

pub struct Bucket {
    address: SocketAddr,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

#[derive(Default)]
struct Shared {
    folder: PathBuf,
    /// It begins each access key, so that no other user of the machine is served.
    token: String,
    gate: Gate,
    was_reached: AtomicBool,
    /// The first request that could not be served.
    trouble: OnceLock<RequestError>,
}

impl Bucket {
    pub fn serve(folder: &Path) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
        let (address, token) = (listener.local_addr()?, format!("{:016x}", getrandom::u64()?));
        listener.set_nonblocking(true)?;
        let shared = Arc::new(Shared { folder: folder.to_owned(), token, ..Shared::default() });
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build()?;
        runtime.spawn(accept(listener, Arc::clone(&shared)));
        Ok(Self { address, shared, _runtime: runtime })
    }

    /// The table at this path in the folder, as one of the writers reaches it.
    pub fn table(&self, path: &Path, writer: Writer) -> Table {
        let (endpoint, key) = (format!("http://{}", self.address), self.shared.key(writer));
        let options = [
            // Each of these could otherwise come from the user's environment.
            ("aws_endpoint", endpoint.as_str()),
            ("aws_endpoint_url_s3", &endpoint),
            ("aws_access_key_id", &key),
            ("aws_secret_access_key", "dummy"),
            ("aws_session_token", "dummy"),
            ("aws_region", "us-east-1"),
            ("aws_virtual_hosted_style_request", "false"),
            ("allow_http", "true"),
        ];
        let uri = format!("s3://{}/{}", s3::BUCKET, path.file_name().unwrap_or_default().display());
        Table { uri, storage_options: options.into_iter().map(|(name, it)| (name.to_owned(), it.to_owned())).collect() }
    }

    /// Starts to count the late writer's requests. The one at `point` will wait, and so will all after it.
    pub fn hold(&self, point: Option<&Point>) {
        self.shared.gate.start(point.cloned());
    }

    /// False if the late writer has not come to the point.
    pub fn wait_until_held(&self) -> bool {
        self.shared.gate.wait_until_held()
    }

    pub fn release(&self) {
        self.shared.gate.release();
    }

    /// Those that the late writer has come to since `hold`. Their order does not depend on the engine's threads.
    pub fn points(&self) -> Vec<Point> {
        self.shared.gate.points()
    }

    pub fn was_reached(&self) -> bool {
        self.shared.was_reached.load(Ordering::Relaxed)
    }

    /// After a request that could not be served, nothing is the engine's fault.
    pub fn check(&self) -> Result<(), RequestError> {
        self.shared.trouble.get().cloned().map_or(Ok(()), Err)
    }
}

/// The runtime waits for the requests that are held.
impl Drop for Bucket {
    fn drop(&mut self) {
        self.release();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) -> std::io::Result<Infallible> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (stream, shared) = (listener.accept().await?.0, Arc::clone(&shared));
        stream.set_nodelay(true)?;
        let service = service_fn(move |request| Arc::clone(&shared).respond(request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Shared {
    fn key(&self, writer: Writer) -> String {
        format!("{}{writer:?}", self.token)
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let signature = head.headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()).unwrap_or_default();
        if !signature.contains(&self.token) {
            return Ok(s3::status(StatusCode::FORBIDDEN).map(Full::from));
        }
        self.was_reached.store(true, Ordering::Relaxed);
        let is_late = signature.contains(&self.key(Writer::Late));
        let call = s3::Call::new(head, body.collect().await?.to_bytes());
        let answer = move || {
            if is_late {
                self.gate.pass(call.verb(), call.folder());
            }
            call.answer(&self.folder).unwrap_or_else(|cause| {
                let why = clip(&format!("the runner's S3 endpoint cannot serve a request: {cause:#}"), 300);
                self.trouble.get_or_init(|| RequestError::unsupported(why));
                s3::status(StatusCode::BAD_REQUEST)
            })
        };
        Ok(tokio::task::spawn_blocking(answer).await?.map(Full::from))
    }
}
