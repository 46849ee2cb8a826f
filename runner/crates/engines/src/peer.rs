//! One worker's conversation with the implementation, in process or in a child that is restarted when it breaks down.

use std::{collections::BTreeMap, path::Path, time::Duration};

use conformance_spec::model::{self, Engine, ErrorKind, Feature, Request, RequestLine, Storage};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Adapter, RequestError,
    adapter::Launch,
    child::{ChildLink, Take},
    interrupt, messages,
};

/// A folder, or a place in an object store.
#[derive(Clone, Default)]
pub struct Table {
    pub uri: String,
    pub storage_options: BTreeMap<String, String>,
}

impl<P: AsRef<Path> + ?Sized> From<&P> for Table {
    fn from(path: &P) -> Self {
        Self { uri: path.as_ref().to_string_lossy().into_owned(), ..Self::default() }
    }
}

/// A request that an engine is at work on. Another peer can meanwhile begin one too.
#[must_use]
pub struct Pending<'p, 'a> {
    peer: &'p mut Peer<'a>,
    /// An engine in this process has answered at once.
    early: Option<Result<Value, RequestError>>,
}

impl Pending<'_, '_> {
    pub fn wait(self) -> Result<Value, RequestError> {
        self.finish(None)
    }

    /// `take` gets the parts that come ahead of the reply, each with its number, until it returns false.
    pub fn stream(self, take: Take) -> Result<(), RequestError> {
        self.finish(Some(take)).map(drop)
    }

    fn finish(self, take: Option<Take>) -> Result<Value, RequestError> {
        let result = match &mut self.peer.link {
            Some(Link::Child(child)) => child.wait(take),
            _ => self.early.unwrap_or(Ok(Value::Null)),
        };
        result.map_err(|error| self.peer.note(error))
    }
}

enum Link {
    InProcess(Box<dyn Engine>),
    Child(ChildLink),
}

pub struct Peer<'a> {
    pub adapter: &'a Adapter,
    /// A shorter time-out than the adapter's, for a caller that expects hangs.
    pub patience: Option<Duration>,
    /// Where each request goes, in place of the table that it names.
    pub place: Option<Table>,
    link: Option<Link>,
    /// What last cost the peer its child, until the caller takes it.
    pub breakdown: Option<RequestError>,
    /// Whether a request has been sent since the caller last cleared this.
    pub was_asked: bool,
    /// A line of the child's log that told of the machine's trouble, whatever the child then replied.
    logged_sign: Option<String>,
}

/// An engine takes a second or two to start, so a sound child is kept for the next peer.
impl Drop for Peer<'_> {
    fn drop(&mut self) {
        if let Some(Link::Child(child)) = self.idle_link().filter(|_| !std::thread::panicking()) {
            self.adapter.keep_spare(child);
        }
    }
}

impl Adapter {
    pub fn peer(&self) -> Peer<'_> {
        Peer {
            adapter: self,
            patience: None,
            place: None,
            link: None,
            breakdown: None,
            was_asked: false,
            logged_sign: None,
        }
    }
}

impl<'a> Peer<'a> {
    pub fn writes_lance_tables(&self) -> bool {
        self.adapter.hello.storage == Storage::Lance
    }

    pub fn begin(&mut self, table: impl Into<Table>, request: Request) -> Result<Pending<'_, 'a>, RequestError> {
        if interrupt::requested() {
            return Err(RequestError::Stopped("interrupted".to_owned()));
        }
        let (Table { uri, storage_options }, hello) =
            (self.place.clone().unwrap_or_else(|| table.into()), &self.adapter.hello);
        hello.admit(&request)?;
        if !storage_options.is_empty() {
            hello.require(Feature::StorageOptions)?;
        }
        self.was_asked = true;
        self.read_log();
        let early = match self.link()? {
            Link::InProcess(engine) => Some(model::answer(&mut **engine, &uri, request).map_err(|failure| {
                let kind = engine.kind_of(&failure);
                RequestError::Failed(failure, kind)
            })),
            Link::Child(child) => {
                let mut line = RequestLine::new(0, &uri, request);
                line.storage_options = storage_options;
                child.begin(line).map(|()| None)?
            }
        };
        Ok(Pending { peer: self, early })
    }

    pub fn send(&mut self, table: impl Into<Table>, request: Request) -> Result<Value, RequestError> {
        self.begin(table, request)?.wait()
    }

    /// The same, with one more field that no adapter can know. An engine in this process gets typed requests alone.
    pub fn send_with_stray_field(&mut self, table: &Path, request: Request) -> Result<Value, RequestError> {
        match self.link()? {
            Link::Child(child) => child.adds_stray_field = true,
            Link::InProcess(_) => return Err(RequestError::unsupported("the request has an unknown field")),
        }
        self.send(table, request)
    }

    /// Sends a request whose result has the form `T`.
    pub fn ask<T: DeserializeOwned>(&mut self, table: impl Into<Table>, request: Request) -> Result<T, RequestError> {
        let op = request.op();
        serde_json::from_value(self.send(table, request)?).map_err(|cause| {
            let how = format!("the `result` of `{op}` is wrong: {cause}");
            let error = match &mut self.link {
                Some(Link::Child(child)) => child.garbled(&how),
                _ => RequestError::Garbled(how),
            };
            self.note(error)
        })
    }

    /// Lets the implementation forget a table. One that takes no `close`, or has just died, holds nothing.
    pub fn close(&mut self, table: &Path) -> Result<(), RequestError> {
        match self.link.is_some().then(|| self.send(table, Request::Close {})) {
            Some(Err(RequestError::Failed(model::Failure::Unsupported(_), _)) | Ok(_)) | None => Ok(()),
            Some(Err(error)) => Err(error),
        }
    }

    /// A child whose reply nobody has waited for is stopped.
    fn idle_link(&mut self) -> Option<Link> {
        self.link.take().filter(|link| !matches!(link, Link::Child(child) if child.is_busy))
    }

    fn link(&mut self) -> Result<&mut Link, RequestError> {
        let stopped = |cause| RequestError::Stopped(format!("the adapter did not start again: {cause:#}"));
        let mut link = match (self.idle_link(), &self.adapter.launch) {
            (Some(link), _) => link,
            (None, Launch::InProcess(factory)) => Link::InProcess(factory()),
            (None, Launch::Child { argv, limits }) => Link::Child(self.adapter.child(argv, *limits).map_err(stopped)?),
        };
        if let (Link::Child(child), Launch::Child { limits, .. }) = (&mut link, &self.adapter.launch) {
            child.timeout = limits.timeout.min(self.patience.unwrap_or(Duration::MAX));
        }
        Ok(self.link.insert(link))
    }

    pub fn take_logged_sign(&mut self) -> Option<String> {
        self.read_log();
        self.logged_sign.take()
    }

    /// The sign that the child has logged since the last look.
    fn read_log(&mut self) -> Option<String> {
        let Some(Link::Child(child)) = &self.link else { return None };
        child.take_logged_sign().inspect(|sign| self.logged_sign = Some(sign.clone()))
    }

    fn note(&mut self, error: RequestError) -> RequestError {
        // A task that meets the trouble may only log it, while the caller hears of a closed channel.
        let logged = self.read_log();
        if matches!(error, RequestError::Died(_) | RequestError::Hung(_) | RequestError::Garbled(_)) {
            self.link = None;
            self.breakdown = Some(error.clone());
        } else if matches!(error, RequestError::Machine(_)) {
            self.link = None;
            return error;
        }
        let said = error.to_string();
        let sign = error.is(ErrorKind::Machine).then(|| messages::trouble_in_error(&said).unwrap_or(&said).to_owned());
        match sign.or(logged) {
            _ if matches!(error, RequestError::Stopped(_)) => error,
            Some(sign) => RequestError::Machine(sign),
            None => self.adapter.lack_of_room().unwrap_or(error),
        }
    }
}
