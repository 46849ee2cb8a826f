//! Colours and lists for a terminal. The output stream drops the colours in a pipe and under NO_COLOR.

use std::io::Write;

use anstyle::{AnsiColor, Style};

use crate::escape::on_one_line;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();

pub const IDS_IN_A_LIST: usize = 5;

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Indents lines, and colours those of a diff.
pub fn indented(lines: &[String]) -> String {
    let style = |line: &str| match line.chars().next() {
        Some('-') => BAD,
        Some('+') => GOOD,
        _ => Style::new(),
    };
    lines.iter().map(|line| format!("  {}\n", paint(style(line), line))).collect()
}

/// Ids one a line. Unless `all` is set, a long list is cut.
pub fn id_list(ids: &[&str], all: bool) -> String {
    let shown = if all { ids.len() } else { ids.len().min(IDS_IN_A_LIST) };
    let mut list: String = ids[..shown].iter().map(|id| format!("  {}\n", on_one_line(id))).collect();
    if shown < ids.len() {
        list += &format!("  and {} more; --all shows them\n", ids.len() - shown);
    }
    list
}

/// Lines up the cells that tabs separate.
pub fn columns(lines: &str) -> String {
    let mut table = tabwriter::TabWriter::new(Vec::new()).minwidth(0).ansi(true);
    // It writes to memory.
    let _ = table.write_all(lines.as_bytes());
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into_owned()
}
