//! Puts the `lance` crate behind the adapter protocol. It calls Lance, and works out no rule by itself.

// Lance's futures nest deeper than the compiler follows by default.
#![recursion_limit = "256"]

mod calls;
mod cells;
mod fault;
mod handshake;
mod overlays;
mod table;

use std::{collections::HashMap, io, thread};

use conformance_spec::model::{Engine, Failure, Hello, Request};
use serde_json::Value;
use tokio::runtime::{self, Runtime};

use crate::{fault::PanicWatch, table::Table};

/// Without optimization, Lance's planner overflows the default stack.
const STACK_BYTES: usize = 64 << 20;

struct Adapter {
    runtime: Runtime,
    panics: PanicWatch,
    tables: HashMap<String, Table>,
}

impl Engine for Adapter {
    fn hello(&self) -> Hello {
        handshake::hello()
    }

    fn handle(&mut self, folder: &str, request: Request) -> Result<Value, Failure> {
        let work = async {
            match request {
                Request::Call { call } => calls::answer(folder, call).await,
                Request::Close {} => {
                    self.tables.remove(folder);
                    Ok(Value::Null)
                }
                _ => self.tables.entry(folder.to_owned()).or_insert_with(|| Table::new(folder)).answer(&request).await,
            }
        };
        self.panics.watch(|| self.runtime.block_on(work))
    }
}

fn main() -> io::Result<()> {
    #[cfg(unix)]
    overlays::allow()?;
    let runtime = runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    let mut adapter = Adapter { runtime, panics: PanicWatch::install(), tables: HashMap::new() };
    let server =
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || conformance_spec::model::serve(&mut adapter))?;
    server.join().map_err(|_| io::Error::other("the adapter panicked outside a request"))?
}
