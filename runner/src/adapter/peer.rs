//! One worker's conversation with the implementation, in process or in a child that is restarted when it breaks down.

use std::{fmt, path::Path};

use conformance_spec::{
    Implementation,
    protocol::{Failure, Request, Storage},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Adapter, Launch, child::ChildLink};
use crate::interrupt;

/// Why a request has no result.
#[derive(Debug, Clone, PartialEq)]
pub enum Trouble {
    /// The adapter said so.
    Failed(Failure),
    Died(String),
    Hung(String),
    Garbled(String),
    /// The runner could not do its own part.
    Broken(String),
    /// The run cannot go on: the user interrupted it, or the adapter does not start again.
    Stopped(String),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(failure) => failure.fmt(f),
            Self::Died(why) | Self::Hung(why) | Self::Garbled(why) | Self::Broken(why) | Self::Stopped(why) => {
                f.write_str(why)
            }
        }
    }
}

impl std::error::Error for Trouble {}

impl From<anyhow::Error> for Trouble {
    fn from(cause: anyhow::Error) -> Self {
        Self::Broken(format!("{cause:#}"))
    }
}

enum Link {
    InProcess(Box<dyn Implementation>),
    Child(ChildLink),
}

pub struct Peer<'a> {
    pub adapter: &'a Adapter,
    link: Option<Link>,
    /// What last cost the peer its child, until the caller takes it.
    pub(crate) breakdown: Option<Trouble>,
    /// Whether a request has been sent since the caller last cleared this.
    pub(crate) was_asked: bool,
}

impl<'a> Peer<'a> {
    pub(super) fn new(adapter: &'a Adapter) -> Self {
        Self { adapter, link: None, breakdown: None, was_asked: false }
    }

    pub fn writes_lance_tables(&self) -> bool {
        self.adapter.hello.storage == Storage::Lance
    }

    pub fn send(&mut self, table: &Path, request: Request) -> Result<Value, Trouble> {
        if interrupt::requested() {
            return Err(Trouble::Stopped("interrupted".to_owned()));
        }
        if !self.adapter.hello.ops.iter().any(|op| op == request.op()) {
            return Err(Trouble::Failed(Failure::Unsupported(format!("the adapter takes no `{}`", request.op()))));
        }
        self.was_asked = true;
        let table = table.to_string_lossy();
        let result = match self.link()? {
            Link::InProcess(engine) => {
                conformance_spec::answer(&mut **engine, &table, request).map_err(Trouble::Failed)
            }
            Link::Child(child) => child.send(&table, request),
        };
        result.map_err(|trouble| self.note(trouble))
    }

    /// Sends a request whose result has the form `T`.
    pub fn ask<T: DeserializeOwned>(&mut self, table: &Path, request: Request) -> Result<T, Trouble> {
        let op = request.op();
        serde_json::from_value(self.send(table, request)?).map_err(|cause| {
            let how = format!("the `result` of `{op}` is wrong: {cause}");
            let trouble = match &mut self.link {
                Some(Link::Child(child)) => child.garbled(&how),
                _ => Trouble::Garbled(how),
            };
            self.note(trouble)
        })
    }

    /// Lets the implementation forget a table. One that takes no `close`, or has just died, holds nothing.
    pub fn close(&mut self, table: &Path) -> Result<(), Trouble> {
        match self.link.is_some().then(|| self.send(table, Request::Close {})) {
            Some(Err(Trouble::Failed(Failure::Unsupported(_))) | Ok(_)) | None => Ok(()),
            Some(Err(trouble)) => Err(trouble),
        }
    }

    fn link(&mut self) -> Result<&mut Link, Trouble> {
        let link = match (self.link.take(), &self.adapter.launch) {
            (Some(link), _) => link,
            (None, Launch::InProcess(factory)) => Link::InProcess(factory()),
            (None, Launch::Child { argv, timeout }) => {
                let started = self.adapter.child(argv, *timeout);
                Link::Child(
                    started.map_err(|cause| Trouble::Stopped(format!("the adapter did not start again: {cause:#}")))?,
                )
            }
        };
        Ok(self.link.insert(link))
    }

    fn note(&mut self, trouble: Trouble) -> Trouble {
        if matches!(trouble, Trouble::Died(_) | Trouble::Hung(_) | Trouble::Garbled(_)) {
            self.link = None;
            self.breakdown = Some(trouble.clone());
        }
        trouble
    }
}
