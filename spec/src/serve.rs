//! The adapter's side of the protocol, for implementations in Rust.

use std::{
    io::{self, BufRead, Write},
    panic::{AssertUnwindSafe, catch_unwind},
};

use serde_json::Value;

use crate::protocol::{Failure, Hello, Reply, ReplyLine, Request, RequestLine};

/// An engine behind the protocol. It must only call the engine: an adapter that works a rule out tests nothing.
///
/// ```no_run
/// use conformance_spec::{Implementation, protocol::*};
///
/// struct Engine;
///
/// impl Implementation for Engine {
///     fn hello(&self) -> Hello {
///         let (name, version) = ("engine".into(), "1.0".into());
///         Hello { protocol: VERSION, name, version, storage: Storage::Private, ops: vec!["call".into()] }
///     }
///
///     fn handle(&mut self, _table: &str, request: Request) -> Result<serde_json::Value, Failure> {
///         Err(Failure::Unsupported(format!("no {}", request.op())))
///     }
/// }
///
/// conformance_spec::serve(&mut Engine)?;
/// # std::io::Result::Ok(())
/// ```
pub trait Implementation {
    fn hello(&self) -> Hello;

    /// Carries out any request but `hello`. A request with no result returns null.
    fn handle(&mut self, table: &str, request: Request) -> Result<Value, Failure>;
}

/// Answers requests from stdin on stdout, until stdin ends.
pub fn serve(implementation: &mut dyn Implementation) -> io::Result<()> {
    for line in io::stdin().lock().lines() {
        let line = line?;
        let (seq, outcome) = match serde_json::from_str::<RequestLine>(&line) {
            Ok(line) => (line.seq, answer(implementation, &line.table, line.request)),
            // A newer runner may ask for more than this crate knows. Doing part of it could pass falsely.
            Err(cause) => {
                let seq = serde_json::from_str::<Value>(&line)?["seq"].as_u64().unwrap_or_default();
                (seq, Err(Failure::Unsupported(format!("unknown request: {cause}"))))
            }
        };
        let reply = outcome.map_or_else(Reply::Failed, |result| Reply::Ok { result });
        let mut text = serde_json::to_vec(&ReplyLine { seq, reply })?;
        text.push(b'\n');
        let mut stdout = io::stdout().lock();
        stdout.write_all(&text)?;
        stdout.flush()?;
    }
    Ok(())
}

/// Answers one request in process. A panic becomes [`Failure::Panicked`].
pub fn answer(implementation: &mut dyn Implementation, table: &str, request: Request) -> Result<Value, Failure> {
    if let Request::Hello { .. } = request {
        return serde_json::to_value(implementation.hello()).map_err(|cause| Failure::Error(cause.to_string()));
    }
    catch_unwind(AssertUnwindSafe(|| implementation.handle(table, request))).unwrap_or_else(|payload| {
        let literal = payload.downcast_ref::<&str>().copied();
        let message = literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Err(Failure::Panicked(message.unwrap_or("no message").to_owned()))
    })
}
