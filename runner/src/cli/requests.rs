//! `requests`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use conformance_spec::model::{Fork, PROTOCOL, Request, RequestLine, Step};

use super::{Exit, options::Vectors, print};

/// Print the requests of a case, to feed them to an adapter without the runner
#[derive(clap::Args)]
#[command(after_help = "Example:
  lance-conformance requests ownership/stale-delta/btree/after-delta | python my_adapter.py")]
pub struct Args {
    /// Case ids, or prefixes of ids
    #[arg(value_name = "CASE", required = true)]
    filters: Vec<String>,
    /// The folder that the requests put their tables in
    #[arg(long, value_name = "DIR", default_value = "debug-tables")]
    tables: PathBuf,
    #[command(flatten)]
    vectors: Vectors,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let (corpus, folder) = (args.vectors.load()?, std::path::absolute(&args.tables)?);
    let mut requests = vec![(String::new(), Request::Hello { protocol: PROTOCOL })];
    for (number, entry) in corpus.select(&args.filters)?.into_iter().enumerate() {
        let (case, table) = (&entry.case, folder.join(format!("t{number}.lance")).to_string_lossy().into_owned());
        // An adapter would write into it, and for `recreate` remove it.
        if let Some(taken) = [table.clone(), Fork::clones_folder(&table)].iter().find(|path| Path::new(path).exists()) {
            bail!("{taken}: exists already; remove it, or name another folder with --tables");
        }
        if case.steps.iter().any(|step| matches!(step, Step::Plant(_))) {
            eprintln!("note: {}: `plant` steps are left out, since they depend on the table's segments", case.id);
        }
        let call = case.call.clone().map(|call| Request::Call { call });
        let steps = case.steps.iter().flat_map(requests_of).chain(call.is_none().then_some(Request::Close {}));
        requests.extend(steps.chain(call).map(|request| (table.clone(), request)));
    }
    let line = |(seq, (table, request)): (u64, (String, Request))| {
        Ok(serde_json::to_string(&RequestLine::new(seq, &table, request))? + "\n")
    };
    print(&(1..).zip(requests).map(line).collect::<Result<String>>()?)?;
    Ok(Exit::Clean)
}

fn requests_of(step: &Step) -> Vec<Request> {
    match step.inner() {
        Step::Query(asked) => match asked.page_size {
            Some(size) => (0..=asked.expect.rows.len()).step_by(size).map(|offset| asked.page(offset, size)).collect(),
            None => vec![asked.request()],
        },
        Step::Open(open) => vec![Request::Open(open.clone())],
        other => other.write_request().into_iter().collect(),
    }
}
