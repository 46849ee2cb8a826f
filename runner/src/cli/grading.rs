//! What `run` and `interop` share: choosing cases before the adapters start, and the reports after they finish.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use catalogue::results;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use conformance_spec::{rules::Profile, wording::count};
use engines::Adapter;
use harness::{
    baseline::{Baseline, UNEXPLAINED},
    corpus::{self, Corpus, Entry},
    drive::{Observation, Parties},
    grade::Grader,
    output,
    record::{CaseResult, DriftKind, Record, SuitePart},
    shard::Shard,
    text,
    verdict::{self, Conformance, Judged, Verdict},
};

use super::{
    Exit, command_line, complain,
    options::{Jobs, REFERENCE, Timeout, Vectors},
    print, progress,
    reports::{Reports, given},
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
    #[arg(long, value_name = "P", default_value = "max-stamp", hide_possible_values = true, value_parser = PossibleValuesParser::new(Profile::ALL.iter().map(|it| it.name())).try_map(|name| name.parse::<Profile>()))]
    profile: Profile,
    /// Exit 1 if a selected case that counts is unsupported; if none was graded, the exit code is 2
    #[arg(long)]
    strict: bool,
    /// Succeed only if the failures are exactly those in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Create the baseline, or make its entries for the cases that ran match this run; its reasons are kept
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Also remove the entries whose case is neither built in nor under --vectors
    #[arg(long, requires = "update_baseline")]
    prune: bool,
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
    /// Show a line for each rule
    #[arg(long)]
    rules: bool,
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
    /// Unless `corpus` is that.
    built_in: Option<Corpus>,
    suite: Vec<SuitePart>,
    /// The command and its adapters, as arguments.
    command: Vec<String>,
}

impl<'a> Grading<'a> {
    /// Reads all input first, so that a mistake in it costs no run. `applies` picks the command's kind of case.
    pub fn prepare(options: &'a Options, command: &[&str], applies: impl Fn(&Entry) -> bool) -> Result<Self> {
        // The cases that only `interop` runs add to its suite, selected or not.
        let mut corpus =
            options.vectors.load_some(|it| !it.suits_one_party || corpus::matches(&options.filters, &it.id))?;
        let namesakes = || Corpus::built_in_part(|outline| corpus.has(&outline.id));
        let built_in = (!corpus.is_built_in()).then(namesakes).transpose()?;
        // To conform is to pass the suite's cases, whichever others the user brings, and whichever a command can run.
        let others =
            corpus.entries.iter().filter(|entry| applies(entry) && !(corpus.is_built_in() && entry.suits_one_party()));
        let suite = built_in.as_ref().unwrap_or(&corpus).suite_with(others.map(Entry::key));

        let adapters = command.iter().filter_map(|word| engines::exec_words(word)?.ok());
        let adapter_words: Vec<String> = adapters.flatten().collect();
        let scripts = adapter_words.iter().map(Path::new).filter(|path| path.is_file());
        let mut inputs: Vec<&Path> = corpus.files().chain(scripts).collect();
        inputs.extend(options.baseline.as_deref().filter(|_| !options.update_baseline));
        let outputs = given([&options.json, &options.junit, &options.markdown]);
        output::check(outputs.chain(options.baseline.as_deref().filter(|_| options.update_baseline)), &inputs)?;

        corpus.entries.retain(applies);
        let selected = corpus.select(&options.filters)?;
        let read = |path| Baseline::read_or_none(path, options.update_baseline);
        let baseline = options.baseline.as_deref().map(read).transpose()?.flatten();
        // The reference passes everything, so to forget --adapter would erase the failures and their reasons.
        let is_updated_by_reference = options.update_baseline && command.ends_with(&["--adapter", REFERENCE]);
        if let Some(baseline) =
            baseline.as_ref().filter(|it| is_updated_by_reference && it.implementation.engine != REFERENCE)
        {
            let loses_nothing = selected.iter().all(|entry| baseline.failure_of(&entry.case.id).is_none());
            ensure!(
                loses_nothing,
                "the baseline is of {}, so give its --adapter to update it",
                baseline.implementation
            );
        }
        let command = command.iter().map(|&word| word.to_owned()).collect();
        Ok(Self { options, corpus, built_in, suite, baseline, command })
    }

    /// Whether a file is asked for, each of which is about one run.
    pub fn names_files(&self) -> bool {
        let Options { baseline, json, junit, markdown, .. } = self.options;
        given([baseline, json, junit, markdown]).next().is_some()
    }

    pub fn grade(
        &self,
        writer: &Adapter,
        [reader, helper]: [Option<&Adapter>; 2],
        drive: impl Fn(&Entry, &mut Parties) -> Observation + Sync,
    ) -> Result<Record> {
        let Options { filters, shard, profile, jobs, .. } = self.options;
        let entries = self.corpus.select(filters)?;
        let digests = || entries.iter().map(|entry| corpus::digest(&entry.case) + &entry.case.id).collect::<String>();
        let selection = shard.map(|_| text::digest(&digests()));
        let entries = shard.map_or(entries.clone(), |shard| shard.take(entries));
        progress::count(
            &format!("on {}", reader.unwrap_or(writer).release().title()),
            &format!("of {}", count(entries.len(), "case")),
        );
        let grader = Grader { writer, reader, helper, profile: *profile, jobs: jobs.count() };
        let record = grader.grade(&entries, drive, |_| progress::add(1));
        Ok(Record { shard: *shard, selection, strict: self.options.strict, suite: self.suite.clone(), ..record })
    }

    /// Holds the record against the baseline, prints it, and writes the files that were asked for.
    pub fn conclude(mut self, mut record: Record) -> Result<Exit> {
        let options = self.options;
        results::name(&mut record)?;
        let advice = self.check_baseline(&mut record);
        let rerun = |id: &str| self.command_for(&[id.to_owned()], &[]);
        let mut reports = Reports::default();
        reports.print(
            &Terminal { record: &record, all: options.all, rules: options.rules || options.all, rerun: &rerun }
                .render(),
        );
        reports.write(&options.json, |path| output::write_json(path, &Judged::new(&record)));
        reports.write(&options.junit, |path| output::write(path, junit::render(&record)?.as_bytes()));
        reports.write(&options.markdown, |path| output::write(path, markdown::render(&record, &rerun).as_bytes()));
        if let Some(why) = &record.stopped_because {
            complain(&format!("the run stopped early: {why}"));
        }
        reports.note(advice.and_then(|advice| print(&advice)));
        Ok(reports.exit(exit_code(&record)))
    }

    /// Updates the baseline if asked to, notes the drifts in the record, and returns what to tell the user.
    fn check_baseline(&mut self, record: &mut Record) -> Result<String> {
        let Options { baseline: Some(path), update_baseline, prune, filters, .. } = self.options else {
            return Ok(String::new());
        };
        let (before, shown) = (self.baseline.take(), path.to_string_lossy());
        let exists = |id: &str| self.corpus.has(id) || self.built_in.as_ref().is_some_and(|it| it.has(id));
        let is_unknown = |id: &str| corpus::matches(filters, id) && !exists(id);
        if !update_baseline {
            // When one file is run, an entry may belong to the file beside it.
            let is_whole = self.options.vectors.path.as_deref().is_none_or(Path::is_dir);
            before.iter().for_each(|it| it.check(record, |id| is_whole && is_unknown(id)));
            let drifts = record.drifts.as_deref().unwrap_or_default();
            let mut flags = vec!["--baseline", &shown, "--update-baseline"];
            flags.extend(drifts.iter().any(|drift| drift.kind == DriftKind::Dead).then_some("--prune"));
            let advice =
                format!("\nTo accept this run and keep the file's reasons:\n  {}\n", self.command_for(filters, &flags));
            return Ok(if drifts.is_empty() { String::new() } else { advice });
        }
        if let Some(obstacle) = verdict::obstacle(record) {
            bail!("{shown}: not updated, because {obstacle}");
        }
        let explain = |case: &CaseResult| results::find(case.fault.as_ref()).map(results::as_reason);
        let update = |baseline: &mut Baseline| baseline.update(record, |id| *prune && is_unknown(id), explain);
        let baseline = Baseline::change(path, &record.implementation, update)?;
        baseline.check(record, |_| false);
        let kept = match baseline.ids().filter(|id| is_unknown(id)).count() {
            0 => String::new(),
            kept => format!(
                "It keeps the entries of {} that this run does not know; --prune removes them.\n",
                count(kept, "case")
            ),
        };
        let is_explained = baseline.failures.iter().all(|failure| failure.reason != UNEXPLAINED);
        let advice = if is_explained { "" } else { " Give each unexplained failure its reason there." };
        Ok(format!("\nUpdated {shown}.{advice}\n{kept}"))
    }

    fn command_for(&self, filters: &[String], more: &[&str]) -> String {
        let mut arguments = self.command.clone();
        if let Some(path) = &self.options.vectors.path {
            arguments.extend(["--vectors".to_owned(), path.to_string_lossy().into_owned()]);
        }
        arguments.extend(self.options.strict.then(|| "--strict".to_owned()));
        if self.options.profile != Profile::MaxStamp {
            arguments.extend(["--profile".to_owned(), self.options.profile.to_string()]);
        }
        arguments.extend(more.iter().map(|&word| word.to_owned()));
        arguments.extend(filters.iter().any(|filter| filter.starts_with('-')).then(|| "--".to_owned()));
        command_line(arguments.iter().chain(filters))
    }
}

pub fn exit_code(record: &Record) -> Exit {
    let verdict = Verdict::of(record, record.profile);
    let (has_findings, obstacle) = match &record.drifts {
        Some(drifts) => (!drifts.is_empty(), verdict::obstacle(record)),
        None => (verdict.conformance == Conformance::Broken, verdict.obstacle),
    };
    if record.partial || (obstacle.is_some() && !has_findings) {
        Exit::CouldNotRun
    } else if has_findings || (record.strict && verdict.tally.unsupported > 0) {
        Exit::Findings
    } else {
        Exit::Clean
    }
}
