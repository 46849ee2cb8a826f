//! The protocol over a child's pipes. No read or write here can block the caller beyond the time-out.

use std::{
    env,
    ffi::OsString,
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use conformance_spec::{
    model::{PartLine, Reply, ReplyLine, RequestLine},
    wording::clip,
};
use serde::Deserialize;
use serde_json::Value;

use crate::{RequestError, interrupt, process::Process, size::Size};

/// How long an adapter may take to exit by itself once its stdin is closed.
const GRACE: Duration = Duration::from_millis(300);
const PART_START: &[u8] = br#"{"part""#;
/// Limit: Bytes of one part of an answer to `read_files`.
const MOST_PART_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Of one request.
    pub timeout: Duration,
    /// Of the handshake, for which an engine must be imported.
    pub start: Duration,
    pub reply: Size,
}

impl Limits {
    /// The largest reply to a built-in case has under 4 KiB, and each of several workers may be reading one.
    /// Limit: An adapter's reply.
    pub const REPLY_TO_A_CASE: Size = Size { bytes: 8 << 20, values: 700_000, objects: 50_000 };
    /// The audit asks one query at a time, for up to 2^18 rows with their scores.
    /// Limit: An adapter's reply to the audit.
    pub const REPLY_TO_THE_AUDIT: Size = Size { bytes: 64 << 20, values: 3_000_000, objects: 50_000 };
}

/// A `ReplyLine`, whose derived reader would copy the result twice.
#[derive(Deserialize)]
struct Envelope {
    seq: u64,
    status: String,
    #[serde(default)]
    result: Value,
    #[serde(default)]
    message: Value,
    /// One that came later counts as none.
    #[serde(default)]
    kind: Value,
}

/// A line, and the part that it announces with its number.
type Message = (Vec<u8>, Option<(usize, Vec<u8>)>);
/// Takes a part, and says whether it wants more.
pub type Take<'a> = &'a mut dyn FnMut(usize, Vec<u8>) -> bool;

pub struct ChildLink {
    process: Process,
    requests: Option<Sender<Vec<u8>>>,
    replies: Receiver<Message>,
    seq: u64,
    pub timeout: Duration,
    most_reply: Size,
    /// Whether the reply to the last request is still to come.
    pub is_busy: bool,
    /// To the next request.
    pub adds_stray_field: bool,
}

static VARIABLES: std::sync::OnceLock<Vec<(String, String)>> = std::sync::OnceLock::new();

/// Every adapter that starts from now on has these in its environment.
pub fn give_variables(variables: Vec<(String, String)>) {
    VARIABLES.get_or_init(|| variables);
}

impl ChildLink {
    pub fn start(argv: &[OsString], scratch: &Path, limits: Limits) -> Result<Self> {
        let (program, arguments) = argv.split_first().context("the command line is empty")?;
        let mut command = Command::new(program);
        // Its temporary files go where they are removed, even if it is killed.
        command.args(arguments).env("TMPDIR", scratch).stdin(Stdio::piped()).stdout(Stdio::piped());
        // The runner's bucket is on loopback, where no proxy can reach it.
        let unproxied = env::var("NO_PROXY").or_else(|_| env::var("no_proxy")).unwrap_or_default();
        command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, format!("127.0.0.1,{unproxied}"))));
        command.envs(VARIABLES.get().into_iter().flatten().cloned());
        let mut process = Process::spawn(command).with_context(|| format!("cannot start `{}`", program.display()))?;
        let (mut stdin, stdout) =
            process.child.stdin().take().zip(process.child.stdout().take()).context("no pipes")?;

        let (requests, to_write) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || to_write.iter().try_for_each(|line| stdin.write_all(&line)));
        // With room for one line, a flood of output stalls the child and not our memory.
        let (read, replies) = mpsc::sync_channel(1);
        thread::spawn(move || forward_lines(stdout, limits.reply.bytes, &read));
        Ok(Self {
            process,
            requests: Some(requests),
            replies,
            seq: 0,
            timeout: limits.start,
            most_reply: limits.reply,
            is_busy: false,
            adds_stray_field: false,
        })
    }

    /// It does not wait for the child to read the request.
    pub fn begin(&mut self, mut request: RequestLine) -> Result<(), RequestError> {
        self.seq += 1;
        (request.seq, self.is_busy) = (self.seq, true);
        let mut line = serde_json::to_vec(&request).map_err(|cause| RequestError::Broken(cause.to_string()))?;
        if std::mem::take(&mut self.adds_stray_field) {
            line.splice(line.len() - 1.., *br#","of_a_later_release":true}"#);
        }
        line.push(b'\n');
        // If the child has closed its stdin, that shows later as its death or its silence.
        let _ = self.requests.as_ref().map(|requests| requests.send(line));
        Ok(())
    }

    /// If `take` has enough before the reply, the result is null and the child stays busy.
    pub fn wait(&mut self, mut take: Option<Take>) -> Result<Value, RequestError> {
        loop {
            let (line, part) = self.next_message()?;
            match part.zip(take.as_mut()).map(|((number, bytes), take)| take(number, bytes)) {
                Some(true) => {}
                Some(false) => return Ok(Value::Null),
                None => return self.result_of(&line),
            }
        }
    }

    fn result_of(&mut self, line: &[u8]) -> Result<Value, RequestError> {
        self.is_busy = false;
        self.process.forget_cause();
        Size::of_text(line)
            .check(self.most_reply, "its reply has")
            .map_err(|cause| self.garbled(&cause.to_string()))?;
        let quoted = || clip(String::from_utf8_lossy(&line[..line.len().min(1000)]).trim_end(), 200);
        match read_reply(line) {
            Ok(ReplyLine { seq, .. }) if seq != self.seq => {
                Err(self.garbled(&format!("it answered request {} with `seq` {seq}: {}", self.seq, quoted())))
            }
            Ok(ReplyLine { reply: Reply::Ok { result }, .. }) => Ok(result),
            Ok(ReplyLine { reply: Reply::Failed(failure), kind, .. }) => Err(RequestError::Failed(failure, kind)),
            Err(cause) if cause.is_data() => Err(self.garbled(&format!(
                "a reply needs `seq` and `status`, and unless that is \"ok\" a `message`, but it wrote: {}",
                quoted()
            ))),
            Err(cause) => Err(self.garbled(&format!("it wrote a line that is not JSON ({cause}): {}", quoted()))),
        }
    }

    fn next_message(&mut self) -> Result<Message, RequestError> {
        let start = Instant::now();
        loop {
            let received = self.replies.recv_timeout(interrupt::POLL);
            if interrupt::requested() {
                return Err(RequestError::Stopped("interrupted".to_owned()));
            }
            // A descendant may hold the pipe open after the child's death, so silence does not prove it alive.
            let status = match received {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Disconnected) => Some(self.process.wait(GRACE)),
                Err(RecvTimeoutError::Timeout) => self.process.wait(Duration::ZERO).map(Some),
            };
            if let Some(status) = status {
                if let Ok(last) = self.replies.recv_timeout(interrupt::POLL) {
                    return Ok(last);
                }
                let how = status.map_or("closed its stdout".to_owned(), |status| format!("died ({status})"));
                let last_words = self.process.last_words();
                return Err(RequestError::Died(format!("the adapter {how}{}{last_words}", self.process.cause())));
            }
            let timeout = self.timeout;
            if start.elapsed() > timeout {
                // Before the adapter is stopped, which frees its memory.
                if crate::scratch::lacks_memory() {
                    return Err(RequestError::Machine(format!("no reply within {timeout:?}, and no memory is left")));
                }
                let last_words = self.process.last_words();
                return Err(RequestError::Hung(format!(
                    "the adapter timed out: no reply within {timeout:?}{last_words}"
                )));
            }
        }
    }

    /// A line that the child has logged since this was last asked, and that tells of the machine's trouble.
    pub fn take_logged_sign(&self) -> Option<String> {
        self.process.take_sign()
    }

    pub fn garbled(&mut self, how: &str) -> RequestError {
        RequestError::Garbled(format!("the adapter broke the protocol: {how}{}", self.process.last_words()))
    }
}

impl Drop for ChildLink {
    fn drop(&mut self) {
        self.requests = None;
        self.process.wait(GRACE);
    }
}

fn read_reply(line: &[u8]) -> serde_json::Result<ReplyLine> {
    let Envelope { seq, status, result, message, kind } = serde_json::from_slice(line)?;
    if status == "ok" {
        return Ok(ReplyLine { seq, reply: Reply::Ok { result }, kind: None });
    }
    let failure = serde_json::from_value([("status", status.into()), ("message", message)].into_iter().collect())?;
    Ok(ReplyLine { seq, reply: Reply::Failed(failure), kind: serde_json::from_value(kind).ok() })
}

fn forward_lines(stdout: impl Read, most_bytes: usize, messages: &SyncSender<Message>) {
    let mut stdout = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        let read = stdout.by_ref().take(most_bytes as u64 + 1).read_until(b'\n', &mut line);
        let part = line.starts_with(PART_START).then(|| read_part(&line, &mut stdout)).flatten();
        if !matches!(read, Ok(1..)) || messages.send((line, part)).is_err() {
            return;
        }
    }
}

/// What is no whole part is left to be refused as a reply.
fn read_part(line: &[u8], stdout: &mut impl Read) -> Option<(usize, Vec<u8>)> {
    let PartLine { part, size } =
        serde_json::from_slice(line).ok().filter(|it: &PartLine| it.size <= MOST_PART_BYTES)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize).ok()?;
    (stdout.take(size).read_to_end(&mut bytes).ok()? as u64 == size).then_some((part, bytes))
}
