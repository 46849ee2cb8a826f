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
use serde_json::Value;

use super::{RequestError, process::Process};
use crate::interrupt;

/// The largest reply to a built-in case has under 4 KiB.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// How long an adapter may take to exit by itself once its stdin is closed.
const GRACE: Duration = Duration::from_millis(300);

pub struct ChildLink {
    process: Process,
    requests: Option<Sender<Vec<u8>>>,
    replies: Receiver<Vec<u8>>,
    seq: u64,
    timeout: Duration,
}

impl ChildLink {
    pub fn start(argv: &[OsString], scratch: &Path, timeout: Duration) -> Result<Self> {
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
        thread::spawn(move || forward_lines(stdout, &read));
        Ok(Self { process, requests: Some(requests), replies, seq: 0, timeout })
    }

    pub fn send(&mut self, table: &str, request: Request) -> Result<Value, RequestError> {
        self.seq += 1;
        let line = RequestLine::new(self.seq, table, request);
        let mut line = serde_json::to_vec(&line).map_err(|cause| RequestError::Broken(cause.to_string()))?;
        line.push(b'\n');
        // If the child has closed its stdin, that shows below as its death or its silence.
        let _ = self.requests.as_ref().map(|requests| requests.send(line));

        let line = self.next_line()?;
        if line.len() > MAX_REPLY_BYTES {
            return Err(self.garbled(&format!("its reply is longer than {} MiB", MAX_REPLY_BYTES >> 20)));
        }
        let quoted = || clip(String::from_utf8_lossy(&line[..line.len().min(1000)]).trim_end(), 200);
        match serde_json::from_slice(&line) {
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

    fn next_line(&mut self) -> Result<Vec<u8>, RequestError> {
        let start = Instant::now();
        loop {
            let received = self.replies.recv_timeout(interrupt::POLL);
            if interrupt::requested() {
                return Err(RequestError::Stopped("interrupted".to_owned()));
            }
            // A descendant may hold the pipe open after the child's death, so silence does not prove it alive.
            let status = match received {
                Ok(line) => return Ok(line),
                Err(RecvTimeoutError::Disconnected) => Some(self.process.wait(GRACE)),
                Err(RecvTimeoutError::Timeout) => self.process.wait(Duration::ZERO).map(Some),
            };
            if let Some(status) = status {
                if let Ok(last) = self.replies.recv_timeout(interrupt::POLL) {
                    return Ok(last);
                }
                let how = status.map_or("closed its stdout".to_owned(), |status| format!("died ({status})"));
                return Err(RequestError::Died(format!("the adapter {how}{}", self.process.last_words())));
            }
            if start.elapsed() > self.timeout {
                let (timeout, last_words) = (self.timeout, self.process.last_words());
                return Err(RequestError::Hung(format!(
                    "the adapter timed out: no reply within {timeout:?}{last_words}"
                )));
            }
        }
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

fn forward_lines(stdout: impl Read, lines: &SyncSender<Vec<u8>>) {
    let mut stdout = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        let read = stdout.by_ref().take(MAX_REPLY_BYTES as u64 + 1).read_until(b'\n', &mut line);
        if !matches!(read, Ok(1..)) || lines.send(line).is_err() {
            return;
        }
    }
}
