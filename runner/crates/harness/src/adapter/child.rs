//! The protocol over a child's pipes. No read or write here can block the caller beyond the time-out.

use std::{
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
    model::{Reply, ReplyLine, Request, RequestLine},
    wording::clip,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{RequestError, process::Process};
use crate::{interrupt, weight};

/// How long an adapter may take to exit by itself once its stdin is closed.
const GRACE: Duration = Duration::from_millis(300);
const PART_START: &[u8] = br#"{"part""#;
const MOST_PART_BYTES: u64 = 2 << 30;

/// The bounds of one request.
#[derive(Clone, Copy)]
pub struct Limits {
    timeout: Duration,
    reply_bytes: usize,
    /// Of the reply in memory.
    reply_weight: usize,
}

impl Limits {
    /// The largest reply to a built-in case has under 4 KiB, and each of several workers may be reading one.
    pub fn for_cases(timeout: Duration) -> Self {
        Self { timeout, reply_bytes: 8 << 20, reply_weight: 32 << 20 }
    }

    /// For one worker, which samples thousands of long vectors.
    pub fn for_real_tables(timeout: Duration) -> Self {
        Self { timeout, reply_bytes: 64 << 20, reply_weight: 256 << 20 }
    }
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
}

/// Bytes that an adapter sends ahead of a reply. A line with the other fields announces them.
#[derive(Deserialize)]
pub struct Part {
    /// Which of the things that were asked for they belong to.
    pub part: usize,
    size: u64,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

/// A line, and the part that it announces.
type Message = (Vec<u8>, Option<Part>);

pub struct ChildLink {
    process: Process,
    requests: Option<Sender<Vec<u8>>>,
    replies: Receiver<Message>,
    seq: u64,
    limits: Limits,
    /// A shorter time-out for the next requests.
    pub patience: Option<Duration>,
}

impl ChildLink {
    pub fn start(argv: &[OsString], scratch: &Path, limits: Limits) -> Result<Self> {
        let (program, arguments) = argv.split_first().context("the command line is empty")?;
        let mut command = Command::new(program);
        // Its temporary files go where they are removed, even if it is killed.
        command.args(arguments).env("TMPDIR", scratch).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process =
            Process::spawn(&mut command).with_context(|| format!("cannot start `{}`", program.display()))?;
        let (mut stdin, stdout) = process.child.stdin.take().zip(process.child.stdout.take()).context("no pipes")?;

        let (requests, to_write) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || to_write.iter().try_for_each(|line| stdin.write_all(&line)));
        // With room for one line, a flood of output stalls the child and not our memory.
        let (read, replies) = mpsc::sync_channel(1);
        thread::spawn(move || forward_lines(stdout, limits.reply_bytes, &read));
        Ok(Self { process, requests: Some(requests), replies, seq: 0, limits, patience: None })
    }

    pub fn send(&mut self, table: &str, request: Request) -> Result<Value, RequestError> {
        self.seq += 1;
        self.write(&RequestLine::new(self.seq, table, request))?;
        let (line, _) = self.next_message()?;
        self.result_of(&line)
    }

    /// Sends a request whose reply comes after any number of parts. `None` if `take` had enough before the reply.
    pub fn stream(
        &mut self,
        mut request: Value,
        take: &mut dyn FnMut(Part) -> bool,
    ) -> Result<Option<Value>, RequestError> {
        self.seq += 1;
        request["seq"] = self.seq.into();
        self.write(&request)?;
        loop {
            let (line, part) = self.next_message()?;
            match part.map(&mut *take) {
                Some(true) => {}
                Some(false) => return Ok(None),
                None => return self.result_of(&line).map(Some),
            }
        }
    }

    fn write(&self, request: &impl Serialize) -> Result<(), RequestError> {
        let mut line = serde_json::to_vec(request).map_err(|cause| RequestError::Broken(cause.to_string()))?;
        line.push(b'\n');
        // If the child has closed its stdin, that shows later as its death or its silence.
        let _ = self.requests.as_ref().map(|requests| requests.send(line));
        Ok(())
    }

    fn result_of(&mut self, line: &[u8]) -> Result<Value, RequestError> {
        self.process.forget_cause();
        let Limits { reply_bytes, reply_weight, .. } = self.limits;
        if line.len() > reply_bytes {
            return Err(self.garbled(&format!("its reply is longer than {} MiB", reply_bytes >> 20)));
        }
        if weight::of_text(line) > reply_weight {
            return Err(self.garbled(&format!("its reply would take more than {} MiB of memory", reply_weight >> 20)));
        }
        let quoted = || clip(String::from_utf8_lossy(&line[..line.len().min(1000)]).trim_end(), 200);
        match read_reply(line) {
            Ok(ReplyLine { seq, .. }) if seq != self.seq => {
                Err(self.garbled(&format!("it answered request {} with `seq` {seq}: {}", self.seq, quoted())))
            }
            Ok(ReplyLine { reply: Reply::Ok { result }, .. }) => Ok(result),
            Ok(ReplyLine { reply: Reply::Failed(failure), .. }) => Err(RequestError::Failed(failure)),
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
            let timeout = self.limits.timeout.min(self.patience.unwrap_or(Duration::MAX));
            if start.elapsed() > timeout {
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
    let Envelope { seq, status, result, message } = serde_json::from_slice(line)?;
    if status == "ok" {
        return Ok(ReplyLine { seq, reply: Reply::Ok { result } });
    }
    let failure = serde_json::from_value([("status", status.into()), ("message", message)].into_iter().collect())?;
    Ok(ReplyLine { seq, reply: Reply::Failed(failure) })
}

fn forward_lines(stdout: impl Read, max_bytes: usize, messages: &SyncSender<Message>) {
    let mut stdout = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        let read = stdout.by_ref().take(max_bytes as u64 + 1).read_until(b'\n', &mut line);
        let part = line.starts_with(PART_START).then(|| read_part(&line, &mut stdout)).flatten();
        if !matches!(read, Ok(1..)) || messages.send((line, part)).is_err() {
            return;
        }
    }
}

/// What is no whole part is left to be refused as a reply.
fn read_part(line: &[u8], stdout: &mut impl Read) -> Option<Part> {
    let mut part = serde_json::from_slice::<Part>(line).ok().filter(|part| part.size <= MOST_PART_BYTES)?;
    part.bytes.try_reserve_exact(part.size as usize).ok()?;
    let size = stdout.take(part.size).read_to_end(&mut part.bytes).ok()?;
    (size as u64 == part.size).then_some(part)
}
