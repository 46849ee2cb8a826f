//! Puts the `lance` crate behind the adapter protocol. It calls Lance, and works out no rule by itself.

// Lance's futures nest deeper than the compiler follows by default.
#![recursion_limit = "256"]

mod calls;
mod cells;
mod fault;
mod table;

use std::{collections::HashMap, io, thread};

use conformance_spec::model::{Engine, Failure, Hello, Request, Storage};
use lance::Dataset;
use serde_json::{Value, json};
use tokio::runtime::{self, Runtime};

use crate::{
    fault::{Fault, PanicWatch, Result},
    table::{index, query, write},
};

/// Without optimization, Lance's planner overflows the default stack.
const STACK_BYTES: usize = 64 << 20;

/// The runner reads and patches the manifest of a real table itself.
const PRIVATE_STORAGE_OPS: [&str; 2] = ["describe", "set_metadata"];

struct Adapter {
    runtime: Runtime,
    panics: PanicWatch,
    readers: Readers,
}

/// Handles that only queries have used. A write opens the table afresh, as a new process would.
type Readers = HashMap<String, Dataset>;

impl Engine for Adapter {
    fn hello(&self) -> Hello {
        let ops: Vec<&str> = Request::OPS.iter().copied().filter(|op| !PRIVATE_STORAGE_OPS.contains(op)).collect();
        let mut hello = Hello::new("lance-rs", env!("LANCE_VERSION"), Storage::Lance, &ops, &[]);
        hello.lance = Some(hello.version.clone());
        hello
    }

    fn handle(&mut self, table: &str, request: Request) -> Result<Value, Failure> {
        let work = carry_out(&mut self.readers, table, request);
        self.panics.watch(|| self.runtime.block_on(work))
    }
}

#[deny(clippy::wildcard_enum_match_arm)]
async fn carry_out(readers: &mut Readers, table: &str, request: Request) -> Result<Value> {
    let reader = readers.remove(table);
    let open = || Dataset::open(table);
    match request {
        Request::Query { query, explain } => {
            let dataset = match reader {
                Some(dataset) => dataset,
                None => open().await?,
            };
            let dataset = readers.entry(table.to_owned()).or_insert(dataset);
            return Ok(json!(query::run(dataset, &query, explain).await?));
        }
        Request::Call { call } => return calls::answer(table, call).await,
        Request::Create(create) => write::create(table, &create).await?,
        Request::Append(append) => write::append(open().await?, &append).await?,
        Request::Delete(delete) => write::delete(open().await?, &delete).await?,
        Request::Update(update) => write::update(open().await?, &update).await?,
        Request::MergeInsert(merge) => write::merge_insert(open().await?, &merge).await?,
        Request::RewriteColumns(rewrite) => write::rewrite_columns(open().await?, &rewrite).await?,
        Request::Compact(compact) => write::compact(open().await?, &compact).await?,
        Request::CreateIndex(create) => index::create(&mut open().await?, &create).await?,
        Request::DropIndex(drop) => index::drop(open().await?, &drop).await?,
        Request::Optimize(optimize) => index::optimize(open().await?, &optimize).await?,
        Request::Close {} => {}
        Request::Hello { .. } | Request::Describe {} | Request::DescribeLayout {} | Request::SetMetadata { .. } => {
            return Err(Fault::unsupported(format!("Lance has no `{}`", request.op())));
        }
        _ => return Err(Fault::unsupported(format!("the adapter has no `{}`", request.op()))),
    }
    Ok(Value::Null)
}

fn main() -> io::Result<()> {
    let runtime = runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    let mut adapter = Adapter { runtime, panics: PanicWatch::install(), readers: Readers::new() };
    let server =
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || conformance_spec::model::serve(&mut adapter))?;
    server.join().map_err(|_| io::Error::other("the adapter panicked outside a request"))?
}
