//! From the name that a user gives to an implementation, and that implementation in the audit's terms.

use anyhow::Result;
use audit::{NoAnswer, Reader};
use conformance_spec::model::{Answer, Hello, Query, Request, Storage};
use harness::{
    adapter::{Adapter, Limits, Peer, RequestError},
    interrupt,
};
use reference_impl::Reference;
use table_files::Location;

/// Starts what `--adapter` names.
pub fn open(name: &str, limits: Limits) -> Result<Adapter> {
    interrupt::watch();
    if name == "reference" { reference() } else { Adapter::open(name, limits) }
}

pub fn reference() -> Result<Adapter> {
    Adapter::in_process(|| Box::new(Reference::default()))
}

/// Whether it answers queries on Lance's files, and makes no table.
pub fn only_reads(adapter: &Adapter) -> bool {
    let takes = |op: &str| adapter.hello.ops.iter().any(|listed| listed == op);
    adapter.hello.storage == Storage::Lance && takes("query") && !takes("create") && !takes("call")
}

pub struct PeerAsReader<'a>(pub Peer<'a>);

impl Reader for PeerAsReader<'_> {
    fn hello(&self) -> &Hello {
        &self.0.adapter.hello
    }

    fn query(&mut self, table: &Location, query: Query, explain: bool) -> Result<Answer, NoAnswer> {
        let uri = table.uri().map_err(|cause| no_answer(cause.into()))?;
        self.0.ask(&uri, Request::Query { query, explain }).map_err(no_answer)
    }

    fn close(&mut self, table: &Location) -> Result<(), NoAnswer> {
        table.uri().map_err(RequestError::from).and_then(|uri| self.0.close(&uri)).map_err(no_answer)
    }
}

fn no_answer(error: RequestError) -> NoAnswer {
    match error {
        RequestError::Failed(failure) => NoAnswer::Failed(failure),
        RequestError::Died(why) => NoAnswer::Died(why),
        RequestError::Hung(why) | RequestError::Garbled(why) | RequestError::Broken(why) => NoAnswer::Broke(why),
        error @ RequestError::Machine(_) => NoAnswer::Broke(error.to_string()),
        RequestError::Stopped(why) => NoAnswer::Stopped(why),
    }
}
