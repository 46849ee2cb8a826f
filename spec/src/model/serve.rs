//! The adapter's side of the protocol, for implementations in Rust.

use std::{
    io::{self, BufRead, Write},
    panic::{AssertUnwindSafe, catch_unwind},
};

use serde_json::{Value, json};

use super::{ErrorKind, Failure, Hello, Reply, ReplyLine, Request, RequestLine};

/// An engine behind the protocol. It must only call the engine: an adapter that works a rule out tests nothing.
///
/// ```no_run
/// use conformance_spec::model::{Engine, Failure, Hello, Request, Storage, serve};
///
/// struct Mine;
///
/// impl Engine for Mine {
///     fn hello(&self) -> Hello {
///         Hello::new("engine", "1.0", Storage::Private, &["call"], &[])
///     }
///
///     fn handle(&mut self, _table: &str, request: Request) -> Result<serde_json::Value, Failure> {
///         Err(Failure::Unsupported(format!("no {}", request.op())))
///     }
/// }
///
/// serve(&mut Mine)?;
/// # std::io::Result::Ok(())
/// ```
pub trait Engine {
    /// A request that needs a feature which is not listed here never reaches [`Self::handle`]. So the engine stays
    /// right when a later release of this crate adds a field.
    fn hello(&self) -> Hello;

    /// Carries out any request but `hello`. A request with no result returns null.
    fn handle(&mut self, table: &str, request: Request) -> Result<Value, Failure>;

    /// What a failure is about, if the engine knows. Otherwise the runner goes by its message.
    fn kind_of(&self, _failure: &Failure) -> Option<ErrorKind> {
        None
    }
}

/// Answers requests from stdin on stdout, until stdin ends.
pub fn serve(engine: &mut dyn Engine) -> io::Result<()> {
    for line in io::stdin().lock().lines() {
        let line = line?;
        let (seq, outcome) = match serde_json::from_str::<RequestLine>(&line) {
            Ok(line) if !line.storage_options.is_empty() => {
                (line.seq, Err(Failure::Unsupported("the adapter takes no `storage_options`".to_owned())))
            }
            Ok(line) => (line.seq, answer(engine, &line.table, line.request)),
            // A newer runner may ask for more than this crate knows. Doing part of it could pass falsely.
            Err(cause) => {
                let seq = serde_json::from_str::<Value>(&line)?["seq"].as_u64().unwrap_or_default();
                (seq, Err(Failure::Unsupported(format!("unknown request: {cause}"))))
            }
        };
        let kind = outcome.as_ref().err().and_then(|failure| engine.kind_of(failure));
        let reply = outcome.map_or_else(Reply::Failed, |result| Reply::Ok { result });
        let mut text = serde_json::to_vec(&ReplyLine { seq, reply, kind })?;
        text.push(b'\n');
        let mut stdout = io::stdout().lock();
        stdout.write_all(&text)?;
        stdout.flush()?;
    }
    Ok(())
}

/// Answers one request in process. A panic becomes [`Failure::Panicked`].
pub fn answer(engine: &mut dyn Engine, table: &str, request: Request) -> Result<Value, Failure> {
    if let Request::Hello { .. } = request {
        return Ok(json!(engine.hello()));
    }
    request.features().into_iter().try_for_each(|feature| engine.hello().require(feature))?;
    catch_unwind(AssertUnwindSafe(|| engine.handle(table, request))).unwrap_or_else(|payload| {
        let literal = payload.downcast_ref::<&str>().copied();
        let message = literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Err(Failure::Panicked(message.unwrap_or("no message").to_owned()))
    })
}
