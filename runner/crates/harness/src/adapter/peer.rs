//! One worker's conversation with the implementation, in process or in a child that is restarted when it breaks down.

use std::{path::Path, time::Duration};

use conformance_spec::model::{Engine, Failure, Request, Storage};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Adapter, Launch, Part, RequestError, child::ChildLink, machine};
use crate::interrupt;

enum Link {
    InProcess(Box<dyn Engine>),
    Child(ChildLink),
}

pub struct Peer<'a> {
    pub adapter: &'a Adapter,
    /// A shorter time-out than the adapter's, for a caller that expects hangs.
    pub patience: Option<Duration>,
    link: Option<Link>,
    /// What last cost the peer its child, until the caller takes it.
    pub(crate) breakdown: Option<RequestError>,
    /// Whether a request has been sent since the caller last cleared this.
    pub(crate) was_asked: bool,
    /// A line of the child's log that told of the machine's trouble, whatever the child then replied.
    logged_sign: Option<String>,
}

/// An engine takes a second or two to start, so a sound child is kept for the next peer.
impl Drop for Peer<'_> {
    fn drop(&mut self) {
        if let Some(Link::Child(child)) = self.link.take().filter(|_| !std::thread::panicking()) {
            self.adapter.keep_spare(child);
        }
    }
}

impl<'a> Peer<'a> {
    pub(super) fn new(adapter: &'a Adapter) -> Self {
        Self { adapter, patience: None, link: None, breakdown: None, was_asked: false, logged_sign: None }
    }

    pub fn writes_lance_tables(&self) -> bool {
        self.adapter.hello.storage == Storage::Lance
    }

    pub fn send(&mut self, table: &Path, request: Request) -> Result<Value, RequestError> {
        if interrupt::requested() {
            return Err(RequestError::Stopped("interrupted".to_owned()));
        }
        self.adapter.hello.admit(&request).map_err(RequestError::Failed)?;
        self.was_asked = true;
        self.read_log();
        let table = table.to_string_lossy();
        let result = match self.link()? {
            Link::InProcess(engine) => {
                conformance_spec::model::answer(&mut **engine, &table, request).map_err(RequestError::Failed)
            }
            Link::Child(child) => child.send(&table, request),
        };
        result.map_err(|error| self.note(error))
    }

    /// Sends a request whose result has the form `T`.
    pub fn ask<T: DeserializeOwned>(&mut self, table: &Path, request: Request) -> Result<T, RequestError> {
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

    /// Sends a request of the audit, which no case has. `take` gets the parts that come ahead of the result. If it has
    /// enough before their end, the child is replaced.
    pub fn stream(&mut self, request: Value, take: &mut dyn FnMut(Part) -> bool) -> Result<Value, RequestError> {
        let op = request["op"].as_str().unwrap_or_default();
        let lacks_op = RequestError::Failed(Failure::Unsupported(format!("the adapter takes no `{op}`")));
        if !self.adapter.hello.ops.iter().any(|listed| listed == op) {
            return Err(lacks_op);
        }
        let Link::Child(child) = self.link()? else { return Err(lacks_op) };
        let result = child.stream(request, take);
        if !matches!(result, Ok(Some(_)) | Err(RequestError::Failed(_))) {
            self.link = None;
        }
        result.map(Option::unwrap_or_default).map_err(|error| self.note(error))
    }

    /// Lets the implementation forget a table. One that takes no `close`, or has just died, holds nothing.
    pub fn close(&mut self, table: &Path) -> Result<(), RequestError> {
        match self.link.is_some().then(|| self.send(table, Request::Close {})) {
            Some(Err(RequestError::Failed(Failure::Unsupported(_))) | Ok(_)) | None => Ok(()),
            Some(Err(error)) => Err(error),
        }
    }

    fn link(&mut self) -> Result<&mut Link, RequestError> {
        let mut link =
            match (self.link.take(), &self.adapter.launch) {
                (Some(link), _) => link,
                (None, Launch::InProcess(factory)) => Link::InProcess(factory()),
                (None, Launch::Child { argv, limits }) => {
                    let started = self.adapter.child(argv, *limits);
                    Link::Child(started.map_err(|cause| {
                        RequestError::Stopped(format!("the adapter did not start again: {cause:#}"))
                    })?)
                }
            };
        if let Link::Child(child) = &mut link {
            child.patience = self.patience;
        }
        Ok(self.link.insert(link))
    }

    pub(crate) fn take_logged_sign(&mut self) -> Option<String> {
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
        }
        let said = error.to_string();
        match machine::sign_in(&said).map(str::to_owned).or(logged) {
            _ if matches!(error, RequestError::Stopped(_)) => error,
            Some(sign) => RequestError::Machine(sign),
            None => self.adapter.lack_of_room().unwrap_or(error),
        }
    }
}
