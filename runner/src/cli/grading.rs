//! What `run` and `interop` share: choosing cases before the adapters start, and the reports after they finish.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, ensure};
use conformance_spec::rules::Profile;
use harness::{
    adapter::Adapter,
    baseline::Baseline,
    corpus::{self, Corpus, Entry, Shard},
    drive::{Observation, Parties},
    files,
    grade::Grader,
    record::{Outcome, Record},
    text,
    verdict::{self, Verdict},
};
use indicatif::{ProgressBar, ProgressStyle};
use reference_impl::filter;

use super::{
    Exit, command_line, complain,
    options::{Jobs, Timeout, Vectors},
    print, unless_plain,
};
use crate::render::run::{junit, markdown, terminal::Terminal};

#[derive(clap::Args)]
#[group(id = "grading")]
pub struct Options {
    /// Only the cases whose id starts with one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    vectors: Vectors,
    /// The profile that counts beside core: max-stamp or target-version; or core alone
    #[arg(long, value_name = "P", default_value = "max-stamp")]
    profile: Profile,
    /// Succeed only if the failures are exactly those in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Create the baseline, or make it match this run; its reasons are kept
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Write the result as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a Markdown report, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Run only part I of N; `matrix` joins the results
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Show every failure in full, and cut no list
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    pub timeout: Timeout,
}

pub struct Grading<'a> {
    options: &'a Options,
    pub corpus: Corpus,
    baseline: Option<Baseline>,
    /// The cases that exist, in this corpus or built in, whether or not they run now.
    live_ids: BTreeSet<String>,
    /// The command and its adapters, as arguments.
    command: Vec<String>,
}

impl<'a> Grading<'a> {
    /// Reads all input first, so that a mistake in it costs no run. `applies` picks the command's kind of case.
    pub fn prepare(options: &'a Options, command: &[&str], applies: impl Fn(&Entry) -> bool) -> Result<Self> {
        let mut corpus = options.vectors.load()?;
        let mut live_ids: BTreeSet<String> = corpus.entries.iter().map(|entry| entry.case.id.clone()).collect();
        if options.baseline.is_some() && options.vectors.path.is_some() {
            live_ids.extend(Corpus::load(None, filter::check)?.entries.into_iter().map(|entry| entry.case.id));
        }
        corpus.entries.retain(applies);
        corpus.select(&options.filters)?;
        let read = |path| Baseline::read_or_none(path, options.update_baseline);
        let baseline = options.baseline.as_deref().map(read).transpose()?.flatten();
        Ok(Self { options, corpus, live_ids, baseline, command: command.iter().map(|&word| word.to_owned()).collect() })
    }

    pub fn grade(
        &self,
        writer: &Adapter,
        reader: Option<&Adapter>,
        drive: impl Fn(&Entry, &mut Parties) -> Observation + Sync,
    ) -> Result<Record> {
        let Options { filters, shard, profile, jobs, .. } = self.options;
        let entries = self.corpus.select(filters)?;
        let digests = || entries.iter().map(|entry| corpus::digest(&entry.case) + &entry.case.id).collect::<String>();
        let selection = shard.map(|_| text::digest(&digests()));
        let entries = shard.map_or(entries.clone(), |shard| shard.take(entries));
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} cases, {eta} left  {msg}")?;
        let bar = unless_plain(ProgressBar::new(entries.len() as u64).with_style(style));
        let grader = Grader { writer, reader, profile: *profile, jobs: jobs.count() };
        let record = grader.grade(&entries, drive, |result| {
            if result.outcome == Outcome::Fail {
                bar.set_message(format!("last failure: {}", result.id));
            }
            bar.inc(1);
        });
        bar.finish_and_clear();
        Ok(Record { shard: *shard, selection, ..record })
    }

    /// Holds the record against the baseline, prints it, and writes the files that were asked for.
    pub fn conclude(mut self, mut record: Record) -> Result<Exit> {
        let options = self.options;
        let updated = self.check_baseline(&mut record);
        let rerun = |id: &str| self.command_for(&[id.to_owned()], &[]);
        print(&Terminal { record: &record, all: options.all, rerun: &rerun }.render())?;
        if let Some(path) = &options.json {
            files::write_json(path, &record)?;
        }
        if let Some(path) = &options.junit {
            files::write_atomically(path, junit::render(&record)?.as_bytes())?;
        }
        if let Some(path) = &options.markdown {
            files::write_atomically(path, markdown::render(&record, &rerun).as_bytes())?;
        }
        if let Some(why) = &record.stopped_because {
            complain(&format!("the run stopped early: {why}"));
        }
        if let Some(path) = &options.baseline {
            let path = path.to_string_lossy();
            if updated? {
                print(&format!("\nUpdated {path}. Give each new failure its reason there.\n"))?;
            } else if record.drifts.as_ref().is_some_and(|drifts| !drifts.is_empty()) {
                let update = self.command_for(&options.filters, &["--baseline", &path, "--update-baseline"]);
                print(&format!("\nTo accept this run and keep the file's reasons:\n  {update}\n"))?;
            }
        }
        Ok(exit_code(&record))
    }

    /// Returns whether it wrote the file.
    fn check_baseline(&mut self, record: &mut Record) -> Result<bool> {
        let Some(path) = &self.options.baseline else { return Ok(false) };
        let mut baseline = self.baseline.take().unwrap_or_else(|| Baseline::empty(record.implementation.clone()));
        let is_dead = |id: &str| corpus::matches(&self.options.filters, id) && !self.live_ids.contains(id);
        if self.options.update_baseline {
            let obstacle = verdict::obstacle(record);
            ensure!(obstacle.is_none(), "{}: not updated, because {}", path.display(), obstacle.unwrap_or_default());
            baseline.update(record, is_dead);
            files::write_json(path, &baseline)?;
        }
        baseline.check(record, is_dead);
        Ok(self.options.update_baseline)
    }

    fn command_for(&self, filters: &[String], more: &[&str]) -> String {
        let mut arguments = self.command.clone();
        if let Some(path) = &self.options.vectors.path {
            arguments.extend(["--vectors".to_owned(), path.to_string_lossy().into_owned()]);
        }
        if self.options.profile != Profile::MaxStamp {
            arguments.extend(["--profile".to_owned(), self.options.profile.to_string()]);
        }
        arguments.extend(more.iter().map(|&word| word.to_owned()));
        arguments.extend(filters.iter().any(|filter| filter.starts_with('-')).then(|| "--".to_owned()));
        command_line(arguments.iter().chain(filters))
    }
}

fn exit_code(record: &Record) -> Exit {
    let (has_findings, is_undecided) = match (&record.drifts, Verdict::of(record, record.profile)) {
        (Some(drifts), _) => (!drifts.is_empty(), verdict::obstacle(record).is_some()),
        (None, verdict) => (matches!(verdict, Verdict::Breaks(_)), matches!(verdict, Verdict::Undecided(_))),
    };
    if record.partial || (is_undecided && !has_findings) {
        Exit::CouldNotRun
    } else if has_findings {
        Exit::Findings
    } else {
        Exit::Clean
    }
}
