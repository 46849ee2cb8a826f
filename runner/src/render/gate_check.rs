//! The tables of `gate-check`.

use review::gate_check::{Encounter, GateCheck, Row};

use crate::render::style::{BAD, BOLD, GOOD, WARN, columns, paint};

const LEGEND: &str = "`w1 t2 / w0 t3` is wrapper version 1 over target version 2, met by a reader whose ceilings are 0 \
                      for the\nwrapper and 3 for the target. A reader can read a segment if neither version is above \
                      its ceiling.";
const COLUMNS: [&str; 4] = ["Writer", "Reader", "Uses what it cannot read", "Hides what it can read"];

pub fn terminal(check: &GateCheck) -> String {
    let mut out = format!("{LEGEND}\n");
    for (title, rows) in &check.tables {
        out += &format!("\n{title}\n  {}\n", paint(BOLD, COLUMNS.join("\t")));
        for row in rows {
            let [writer, reader, uses, hides] = cells(row);
            let uses = paint(row.uses_unreadable.map_or(GOOD, |_| BAD), uses);
            let hides = paint(row.hides_readable.map_or(GOOD, |_| WARN), hides);
            out += &format!("  {writer}\t{reader}\t{uses}\t{hides}\n");
        }
    }
    columns(&out)
}

pub fn markdown(check: &GateCheck) -> String {
    let mut out = format!("{LEGEND}\n");
    for (title, rows) in &check.tables {
        out += &format!("\n{title}\n\n| {} |\n|---|---|---|---|\n", COLUMNS.join(" | "));
        out.extend(rows.iter().map(|row| format!("| {} |\n", cells(row).join(" | "))));
    }
    out
}

fn cells(row: &Row) -> [String; 4] {
    let show = |least: Option<Encounter>| match least {
        None => "never".to_owned(),
        Some(Encounter { written, ceilings }) => {
            format!("w{} t{} / w{} t{}", written.wrapper, written.target, ceilings.wrapper, ceilings.target)
        }
    };
    [row.writer.name().into(), row.reader.name().into(), show(row.uses_unreadable), show(row.hides_readable)]
}
