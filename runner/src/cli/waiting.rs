//! Shows on stderr what the program is waiting for. A short wait shows nothing.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::escape::on_one_line;

const QUIET: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(200);
/// A log gets a line this often, where a terminal has one line redrawn.
const BETWEEN_LINES: Duration = Duration::from_secs(30);

/// It lasts until it is dropped.
pub struct Waiting {
    done: Arc<AtomicU64>,
    shower: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Waiting {
    pub fn for_this(what: &str) -> Self {
        Self::counting(what, "")
    }

    /// `counted` follows the number, as in `of 200 cases`.
    pub fn counting(what: &str, counted: &str) -> Self {
        let (done, (stop, stopped)) = (Arc::<AtomicU64>::default(), mpsc::channel());
        let (what, counted, count, start) = (on_one_line(what), counted.to_owned(), done.clone(), Instant::now());
        let line = move || {
            let so_far =
                (!counted.is_empty()).then(|| format!(", {} {counted}", HumanCount(count.load(Ordering::Relaxed))));
            format!("{} s{}: {what}", start.elapsed().as_secs(), so_far.unwrap_or_default())
        };
        Self { done, shower: Some((stop, thread::spawn(move || show(&line, &stopped)))) }
    }

    pub fn add(&self, more: u64) {
        self.done.fetch_add(more, Ordering::Relaxed);
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some((stop, shower)) = self.shower.take() {
            drop(stop);
            let _ = shower.join();
        }
    }
}

fn show(line: &dyn Fn() -> String, stopped: &mpsc::Receiver<()>) {
    let lasts = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    let bar = ProgressBar::no_length().with_style(
        ProgressStyle::with_template("{spinner} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_spinner()),
    );
    // NO_COLOR rules out the escape codes that redraw a line, too.
    if bar.is_hidden() || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        while lasts(BETWEEN_LINES) {
            let _ = writeln!(std::io::stderr(), "{}", line());
        }
    } else if lasts(QUIET) {
        while {
            bar.set_message(line());
            bar.tick();
            lasts(TICK)
        } {}
        bar.finish_and_clear();
    }
}
