//! Shows on stderr what a command is at, whenever it has been silent for a while.

use std::{
    io::{IsTerminal, Write},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::escape::on_one_line;

const TICK: Duration = Duration::from_millis(200);
/// The silence before a terminal's line is drawn, and between the lines of a log.
const ON_A_TERMINAL: Duration = Duration::from_secs(1);
const IN_A_LOG: Duration = Duration::from_secs(30);

static STATE: Mutex<Option<State>> = Mutex::new(None);
static DONE: AtomicU64 = AtomicU64::new(0);

struct State {
    what: String,
    /// What follows the count, as in `of 200 cases`.
    counted: String,
    last_output: Instant,
    line: Option<ProgressBar>,
}

fn state() -> MutexGuard<'static, Option<State>> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn start() {
    let start = Instant::now();
    *state() = Some(State { what: "working".to_owned(), counted: String::new(), last_output: start, line: None });
    // NO_COLOR rules out the escape codes that redraw a line, too.
    let redraws = !ProgressBar::no_length().is_hidden() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    let mut silence = if std::io::stderr().is_terminal() { ON_A_TERMINAL } else { IN_A_LOG };
    thread::spawn(move || {
        loop {
            thread::sleep(TICK);
            let mut state = state();
            let Some(state) = state.as_mut().filter(|it| it.last_output.elapsed() >= silence) else { continue };
            let count = (!state.counted.is_empty())
                .then(|| format!("{} {}, ", HumanCount(DONE.load(Ordering::Relaxed)), state.counted));
            let text = format!("{} s, {}{}", start.elapsed().as_secs(), count.unwrap_or_default(), state.what);
            if redraws {
                let style = || {
                    ProgressStyle::with_template("{spinner} {wide_msg}")
                        .unwrap_or_else(|_| ProgressStyle::default_spinner())
                };
                let line = state.line.get_or_insert_with(|| ProgressBar::no_length().with_style(style()));
                line.set_message(text);
                line.tick();
            } else {
                let _ = writeln!(std::io::stderr(), "{text}");
                (state.last_output, silence) = (Instant::now(), IN_A_LOG.min(2 * silence));
            }
        }
    });
}

pub fn stop() {
    aside(|| {});
    *state() = None;
}

pub fn show(what: &str) {
    count(what, "");
}

/// Counts from 0 again.
pub fn count(what: &str, counted: &str) {
    DONE.store(0, Ordering::Relaxed);
    if let Some(state) = state().as_mut() {
        (state.what, state.counted) = (on_one_line(what), counted.to_owned());
    }
}

pub fn add(more: u64) {
    DONE.fetch_add(more, Ordering::Relaxed);
}

/// Takes the line off the screen for something to be printed.
pub fn aside<T>(print: impl FnOnce() -> T) -> T {
    let mut state = state();
    if let Some(state) = state.as_mut() {
        state.line.take().iter().for_each(ProgressBar::finish_and_clear);
        state.last_output = Instant::now();
    }
    print()
}
