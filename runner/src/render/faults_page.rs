//! `docs/lance-faults.md`.

use catalogue::{Catalogue, Fault};
use engines::{PYLANCE, Release};

use super::faults::{example, kind, own_releases};

pub fn render(catalogue: &Catalogue) -> String {
    let measured = &catalogue.releases;
    let newest = measured.newest(PYLANCE);
    let is_current = |fault: &Fault| newest.is_some_and(|it| fault.releases(measured).contains(&it.name()));
    let table = |is_listed: &dyn Fn(&Fault) -> bool| -> String {
        let rows: String = catalogue.faults.iter().filter(|it| is_listed(it)).map(|it| row(it, catalogue)).collect();
        format!("| Fault | Kind | Releases | Workaround |\n|---|---|---|---|\n{rows}")
    };
    let version = newest.map_or("", |release| &release.version);
    let worst = catalogue.faults.iter().find(|fault| fault.engine.is_none() && is_current(fault));
    let (id, case) = worst.and_then(|fault| Some((fault.id.as_str(), example(fault)?.1))).unwrap_or_default();
    let engines: String = measured.all().iter().filter(|release| !release.is_pylance()).map(engine_row).collect();
    let pylances: Vec<&str> = measured.of_engine(PYLANCE).iter().map(|release| release.version.as_str()).collect();
    format!(
        "# Known faults

<!-- Generated from faults/ by `lance-conformance measure`. -->

What is wrong in the Lance that I run, and how do I avoid it? This page lists [the catalogue](../faults/README.md), worst
first. Each fault links to its file, which has its cause, what a table needs to be affected, and its cases. A star marks
damage that outlives an upgrade.

```sh
lance-conformance faults --adapter lancedb@0.42.1    # exits 1, with those that this release has
lance-conformance faults {id}
lance-conformance export {case} > repro.py    # a script for a bug report
```

The releases are measured, on pylance {}.
An old release that is not listed may still have a fault, if it cannot take the
fault's cases, or fails them in another way. An engine has the faults of the Lance inside it, as far as its API reaches
them:

| Engine | Lance inside |
|---|---|
{engines}
## In Lance {version}

{}
## In the engines that embed Lance

{}
## In older releases of Lance

Those of `lance-rs` alone show only through the functions of the crate, and so were not measured on any other release.

{}",
        pylances.join(", "),
        table(&|fault| fault.engine.is_none() && is_current(fault)),
        table(&|fault| fault.engine.is_some()),
        table(&|fault| fault.engine.is_none() && !is_current(fault)),
    )
}

fn engine_row(release: &Release) -> String {
    format!("| {} | {} |\n", release.title(), release.lance().unwrap_or_default())
}

/// The catalogue's texts are Markdown already.
fn row(fault: &Fault, catalogue: &Catalogue) -> String {
    let cell = |text: &str| text.replace('|', "\\|").replace('\n', " ");
    let (id, star) = (&fault.id, if fault.outlives_upgrade { " \\*" } else { "" });
    let untraced = if fault.cause.is_none() { " Not traced." } else { "" };
    let (title, releases, workaround) = (cell(&fault.title), own_releases(fault, catalogue), cell(&fault.workaround));
    format!("| [{id}](../faults/{id}.toml): {title}{untraced} | {}{star} | {releases} | {workaround} |\n", kind(fault))
}
