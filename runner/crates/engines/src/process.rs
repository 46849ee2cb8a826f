//! A child process that cannot outlive its owner, nor can the processes that it starts.

use std::{
    io::{self, Read},
    process::{Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use conformance_spec::wording::clip;
use process_wrap::std::{ChildWrapper, CommandWrap};

use crate::{
    interrupt,
    messages::{self, CAUSE_HEADING, LOG_HEADING},
};

const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 12;
const CAUSE_CHARS: usize = 500;
const BACKTRACE_STARTS: [&str; 4] = [" ", "\t", "note: ", "stack backtrace:"];
const TICK: Duration = Duration::from_millis(2);

/// What is kept of stderr.
#[derive(Default)]
struct Log {
    tail: Vec<u8>,
    /// A line that told of the machine's trouble. A backtrace may have pushed it out of the tail since.
    sign: Option<String>,
    /// The last line that is no part of a backtrace: a panic's message, or an exception.
    cause: Option<String>,
}

pub struct Process {
    pub child: Box<dyn ChildWrapper>,
    log: Arc<Mutex<Log>>,
    stderr_reader: JoinHandle<()>,
    is_stopped: bool,
}

impl Process {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        command.stderr(Stdio::piped());
        let mut command = CommandWrap::from(command);
        // In a group of its own it is spared the terminal's Ctrl-C, and can be killed with its descendants.
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        let mut child = command.spawn()?;
        let log = Arc::<Mutex<Log>>::default();
        let (stderr, shared) = (child.stderr().take(), Arc::clone(&log));
        let stderr_reader = thread::spawn(move || stderr.into_iter().for_each(|stderr| keep_tail(stderr, &shared)));
        Ok(Self { child, log, stderr_reader, is_stopped: false })
    }

    /// `None` if it is still running after `patience`, or the user interrupted.
    pub fn wait(&mut self, patience: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if start.elapsed() < patience && !interrupt::requested() => thread::sleep(TICK),
                status => return status.ok().flatten(),
            }
        }
    }

    /// Stops it, and returns the end of its stderr as an addition to a message.
    pub fn last_words(&mut self) -> String {
        self.stop();
        let start = Instant::now();
        while !self.stderr_reader.is_finished() && start.elapsed() < Duration::from_millis(200) {
            thread::sleep(TICK);
        }
        let log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let text = String::from_utf8_lossy(&log.tail);
        let lines: Vec<&str> = text.trim_end().lines().collect();
        match &lines[lines.len().saturating_sub(TAIL_LINES)..] {
            [] => String::new(),
            last => format!("{LOG_HEADING}\n  {}", last.join("\n  ")),
        }
    }

    /// Why it died, as far as it said, as an addition to a message. Unlike the rest of stderr, this repeats.
    pub fn cause(&self) -> String {
        let log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        log.cause.as_ref().map(|line| format!("{CAUSE_HEADING}{line}")).unwrap_or_default()
    }

    /// What it logged before a reply did not kill it.
    pub fn forget_cause(&self) {
        self.log.lock().unwrap_or_else(PoisonError::into_inner).cause = None;
    }

    /// A line on stderr that told of the machine's trouble, since this was last asked.
    pub fn take_sign(&self) -> Option<String> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner).sign.take()
    }

    fn stop(&mut self) {
        if !std::mem::replace(&mut self.is_stopped, true) {
            // It fails only if they are gone already.
            let _ = self.child.kill();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn keep_tail(mut stderr: impl Read, log: &Mutex<Log>) {
    let mut chunk = [0; 1 << 16];
    while let Ok(length @ 1..) = stderr.read(&mut chunk) {
        let Log { tail, sign, cause } = &mut *log.lock().unwrap_or_else(PoisonError::into_inner);
        // From the start of the line that this chunk goes on with.
        let start = tail.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        tail.extend(&chunk[..length]);
        let text = String::from_utf8_lossy(&tail[start..]);
        if sign.is_none() {
            *sign = messages::trouble_in_log(&text).map(str::to_owned);
        }
        let is_prose = |line: &&str| !line.is_empty() && !BACKTRACE_STARTS.iter().any(|it| line.starts_with(it));
        if let Some(line) = text.lines().rfind(is_prose) {
            *cause = Some(clip(line, CAUSE_CHARS));
        }
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
}
