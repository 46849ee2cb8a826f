//! A child process that cannot outlive its owner, nor can the processes that it starts.

use std::{
    io::{self, Read},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crate::interrupt;

const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 12;
const TICK: Duration = Duration::from_millis(2);

pub struct Process {
    pub child: Child,
    stderr_tail: Arc<Mutex<Vec<u8>>>,
    stderr_reader: JoinHandle<()>,
    is_stopped: bool,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // In a group of its own it is spared the terminal's Ctrl-C, and can be killed with its descendants.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let mut child = command.stderr(Stdio::piped()).spawn()?;
        let stderr_tail = Arc::new(Mutex::new(Vec::new()));
        let (stderr, tail) = (child.stderr.take(), Arc::clone(&stderr_tail));
        let stderr_reader = thread::spawn(move || stderr.into_iter().for_each(|stderr| keep_tail(stderr, &tail)));
        Ok(Self { child, stderr_tail, stderr_reader, is_stopped: false })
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
        let tail = self.stderr_tail.lock().unwrap_or_else(PoisonError::into_inner);
        let text = String::from_utf8_lossy(&tail);
        let lines: Vec<&str> = text.trim_end().lines().collect();
        match &lines[lines.len().saturating_sub(TAIL_LINES)..] {
            [] => String::new(),
            last => format!("\nits stderr ends:\n  {}", last.join("\n  ")),
        }
    }

    fn stop(&mut self) {
        if std::mem::replace(&mut self.is_stopped, true) {
            return;
        }
        // Each of these fails only if the process is already gone.
        #[cfg(unix)]
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::KILL,
        );
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn keep_tail(mut stderr: impl Read, tail: &Mutex<Vec<u8>>) {
    let mut chunk = [0; 1 << 16];
    while let Ok(length @ 1..) = stderr.read(&mut chunk) {
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend(&chunk[..length]);
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
    }
}
