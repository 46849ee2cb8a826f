//! The audit of one version of a table, from its checks to its verdict.

use std::{rc::Rc, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use catalogue::Catalogue;
use conformance_spec::model::DetailsType;
use engines::Release;
use table_files::{Listing, Location, locate, manifest, roots::DATA};

use crate::{
    Aspect, CheckId,
    engine::{Engine, Engines, Who, brief},
    finding::{Finding, Severity},
    full::{Asking, Full},
    metadata,
    own::{self, OwnQuery},
    parts::{Done, Part},
    picture::Picture,
    profile::{IndexProfile, Profile},
    read::{Reading, files::Files},
    reader::Reader,
    releases::{Known, Major, OLDEST},
    remedy::{Mender, Remedy},
    since,
    subject::Subject,
    table::{Index, Table},
    target::{Role, Target},
    verdict::{Checklist, TableReport, Verified},
    versions::KeptVersions,
    whole,
};

/// How often a table is begun again, because a cleanup may have taken the files of the version at hand.
const ATTEMPTS: usize = 3;
const BEYOND_METADATA: &[Aspect] = &[Aspect::Rows, Aspect::Values, Aspect::Structure, Aspect::Answers];

#[derive(Clone, Copy)]
pub struct Audit<'a> {
    pub known: &'a Known,
    /// The engine that the tables are judged for, if not each one's last writer.
    pub reader: Option<&'a Release>,
    /// The release that the tables are on, if not their last writer.
    pub current: Option<Major>,
    /// With none, only the metadata is checked.
    pub engines: Option<&'a dyn Engines>,
    /// With none, the reader is asked only for terms.
    pub asking: Option<Asking>,
    pub queries: &'a [OwnQuery],
    /// All parts of the table, if other processes have compared them.
    pub done: &'a [Done],
    /// Whether the version that brought each damage is searched for.
    pub traces: bool,
    pub draws: bool,
    /// In a search through history: the one index that matters, or `None` for the primary key.
    pub only: Option<Option<&'a str>>,
    /// Hears how many more rows of files were read.
    pub on_rows: &'a dyn Fn(u64),
}

impl<'a> Audit<'a> {
    pub fn new(known: &'a Known) -> Self {
        let (reader, current, engines, asking, queries, done, traces, draws, only) = Default::default();
        Self { known, reader, current, engines, asking, queries, done, traces, draws, only, on_rows: &|_| {} }
    }

    pub fn table(&self, target: &Target) -> TableReport {
        let (root, (mut report, mut lacks_file)) = (&target.root, self.attempt(target));
        for attempt in 1..=ATTEMPTS {
            let versions = lacks_file.then(|| manifest::versions(&root.apart()).ok()).flatten().unwrap_or_default();
            if versions.keys().next_back().copied() <= report.version {
                break;
            } else if attempt < ATTEMPTS && target.version.is_none() {
                (report, lacks_file) = self.attempt(target);
            } else if let Some(version) =
                report.version.filter(|&it| manifest::of_version(root, &versions, it).is_none())
            {
                report = target.unreadable(vec![format!("{root}: version {version} was cleaned up during its audit")]);
            }
        }
        if self.traces && self.engines.is_some() {
            since::trace(self.known, &root.apart(), &mut report, &|version, index, asks| {
                let (asking, only) = (self.asking.filter(|_| asks), Some(index));
                let probe = Audit { asking, only, queries: &[], done: &[], draws: false, ..*self };
                probe.attempt(&Target { root: root.clone(), version: Some(version), role: Role::Older }).0
            });
        }
        own::blame_indexes(&mut report);
        let fixed = match &target.role {
            Role::Newest => None,
            Role::Tagged(tag) => Some(format!(
                "a tagged version cannot change: mend the newest or a branch of it, and move the tag `{tag}` there"
            )),
            Role::Older => Some("an older version cannot change: audit the newest, and mend that".to_owned()),
        };
        let reader = self.reader.map(Release::title).or(report.reader.as_deref().map(Reader::own_name));
        for finding in &mut report.findings {
            (finding.table, finding.tag) = (report.table.clone(), report.tag.clone());
            finding.readers.extend(reader.clone());
            if let Some(advice) = fixed.as_ref().filter(|_| !finding.steps().is_empty()) {
                finding.remedy = Some(Remedy::advice(advice));
            }
            finding.remedy.iter_mut().for_each(|it| it.name_engines(self.known, self.reader.as_slice()));
        }
        if target.role == Role::Newest && !report.findings.is_empty() {
            let here = locate::tags(root).into_iter().flatten().filter(|tag| Some(tag.version) == report.version);
            report.tags_here = here.filter(|tag| tag.table.path() == root.path()).map(|tag| tag.name).collect();
        }
        report.findings.sort_by_key(|finding| finding.severity);
        report.verdict = report.full_verdict();
        report
    }

    /// Fails only where the store or an engine does.
    pub fn part(&self, target: &Target, part: &Part) -> Result<Done> {
        let (root, engines) = (target.root.apart(), self.engines.context("--no-verify has no parts")?);
        let table = Table::open(&root, target.version)?;
        let index = table.indexes.iter().find(|index| index.name == part.index).context("there is no such index")?;
        let (profile, history) = (IndexProfile::of(index), KeptVersions::new(&table, self.known));
        let newest = newest_beside(target, &table);
        let last_written = newest.as_ref().unwrap_or(&table);
        // Only the terms of a text depend on the reader's own code.
        let needs_reader = profile.as_ref().is_some_and(|it| it.storage == DetailsType::Inverted);
        let (decoder, reader) = self.start(engines, &table, needs_reader.then_some(last_written))?;
        let subject = self.subject(&table, index, profile.as_ref(), &history, self.release_for(last_written));
        let reading = &self.reading(&table, &*decoder);
        let full = Full { reading, reader: &reader, asking: self.asking, done: &[], shows_values: false };
        let done = full.part(&subject, index.column.as_ref().context("the index has no column")?, part);
        root.take_failed_reads().into_iter().next().map_or(done, |cause| bail!(cause))
    }

    /// Also says whether a cleanup could be the cause of what went wrong.
    fn attempt(&self, target: &Target) -> (TableReport, bool) {
        let (root, mut report) = (target.root.apart(), target.unreadable(Vec::new()));
        // To list many data files takes as long as to decode their manifest, so do both at once.
        let (opened, data_files) = thread::scope(|scope| {
            let is_needed = !root.is_remote() && self.engines.is_none();
            let listing = is_needed.then(|| scope.spawn(|| root.apart().join(DATA).first_files(usize::MAX).ok()));
            (Table::open(&root, target.version), listing.and_then(|listing| listing.join().ok()?))
        });
        let is_manifest_gone = opened.as_ref().is_err_and(table_files::is_missing);
        let outcome = match opened {
            Ok(table) => self.fill(target, &table, data_files, &mut report).with_context(|| root.to_string()),
            Err(cause) => whole::manifest::unopened(target, &root).map(|it| report.findings.push(it)).ok_or(cause),
        };
        let failed_read = root.take_failed_reads().into_iter().next();
        report.errors.extend(failed_read.or(outcome.err().map(|cause| format!("{cause:#}"))));
        let is_about_a_file = |it: &Finding| {
            matches!(
                it.check,
                CheckId::DamagedFile | CheckId::MissingData | CheckId::DoesNotOpen | CheckId::WrongAnswers
            )
        };
        let lacks_file =
            (report.version.is_some() && !report.errors.is_empty()) || report.findings.iter().any(is_about_a_file);
        (report, lacks_file || is_manifest_gone)
    }

    /// Fails where the table cannot be audited. What was found until then stays in the report.
    fn fill(
        &self,
        target: &Target,
        table: &Table,
        data_files: Option<Listing>,
        report: &mut TableReport,
    ) -> Result<()> {
        let (known, root, is_full) = (self.known, &table.roots.own, self.engines.is_some());
        (report.version, report.indexes) = (Some(table.version), table.indexes.len());
        report.picture = self.draws.then(|| Picture::of(table));
        let newest = newest_beside(target, table);
        let last_written = newest.as_ref().unwrap_or(table);
        let release = self.release_for(last_written);
        let (judged, obstacle) = (release.min(known.newest), whole::manifest::obstacle(known, table));

        let mut findings = whole::manifest::check(known, table, release);
        let unknown = |why| Finding::unchecked(CheckId::UnknownFeature, "OWN-2", "coverage, entries and answers", why);
        findings.extend(obstacle.as_ref().map(unknown));
        findings.extend(self.only.is_none().then(|| whole::row_files::check(table, data_files, is_full)).flatten());
        if target.role == Role::Newest {
            findings.extend(whole::manifest::bypassed(table));
            findings.extend(whole::manifest::tantivy(known, table, self.reader));
        }
        if self.only.is_none() {
            findings.extend(whole::vanished::check(known, table, [self.current_of(table), judged], is_full));
        }
        // What was concluded from a read that failed says nothing about the table.
        ensure!(!root.has_failed_reads());
        report.findings.extend(findings.into_iter().filter(|finding| finding.releases.contains(judged)));

        let mut without_rows =
            |check, why: &str| self.check_rest(table, release, Err((check, why)), obstacle.is_none(), report);
        let Some(engines) = self.engines else {
            without_rows(CheckId::Unverified, "--no-verify reads only metadata")?;
            if let Some(what) = whole::manifest::beyond_catalogue(known, table, release) {
                bail!("nothing is known of {what}, so only running it can tell: leave out --no-verify");
            }
            return obstacle.map_or(Ok(()), |why| bail!("cannot be fully audited, because {why}"));
        };
        if let Some(why) = &obstacle {
            without_rows(CheckId::NotVerified, why)?;
            bail!("cannot be fully audited, because {why}");
        }
        self.fill_with(engines, table, release, last_written, report)
    }

    fn fill_with(
        &self,
        engines: &'a dyn Engines,
        table: &Table,
        release: Major,
        last_written: &Table,
        report: &mut TableReport,
    ) -> Result<()> {
        let without_rows = |why, report: &mut TableReport| {
            self.check_rest(table, release, Err((CheckId::NotVerified, why)), true, report)
        };
        let has_error = |report: &TableReport, check| {
            report.findings.iter().any(|it| it.check == check && it.severity == Severity::Error)
        };
        if has_error(report, CheckId::MissingData) {
            return without_rows("not all rows can be read", report);
        } else if has_error(report, CheckId::TableTooNew) {
            return without_rows("the reader does not open the table", report);
        } else if table.versions.get(&table.version).is_some_and(|file| !file.name().ends_with(".manifest")) {
            return without_rows("its last commit is half done, and a reader would finish it by a write", report);
        }
        let (decoder, mut reader) = match self.start(engines, table, Some(last_written)) {
            Ok(started) => started,
            Err(cause) => return without_rows("an engine did not start", report).and(Err(cause)),
        };
        let opened = self.asking.map(|_| reader.open(table));
        if let Some(Err(error)) = opened {
            ensure!(error.is_the_engines(), brief(&error));
            let message =
                format!("{} cannot read a row of the table: {}.", reader.name(), brief(&error).trim_end_matches('.'));
            let remedy = Remedy::advice("use a release that reads it, or restore a version that this one reads");
            report.findings.push(Finding::error(CheckId::DoesNotOpen, "VER-1", message).mended_by(remedy));
            return without_rows("the reader does not open the table", report);
        }
        let (reading, shows_values) = (&self.reading(table, &*decoder), self.only.is_none() && self.asking.is_some());
        let full = Full { reading, reader: &reader, asking: self.asking, done: self.done, shows_values };
        let checked = self.check_rest(table, release, Ok(&full), true, report);
        if opened.is_some() {
            report.reader = Some(reader.name());
            report.reader_faults =
                report.profile.faults_of(&reader.release(), Catalogue::built_in()?).map(|it| it.id.clone()).collect();
        }
        checked
    }

    fn reading<'t>(&'t self, table: &'t Table, decoder: &'t dyn Engine) -> Reading<'t> {
        let is_outdated = decoder.release().major().zip(table.writer()).is_none_or(|(own, writer)| own < writer);
        Reading::new(table, Files { decoder, is_outdated, on_rows: self.on_rows, decoded: Default::default() })
    }

    fn release_for(&self, last_written: &Table) -> Major {
        self.reader.and_then(Release::major).or(last_written.writer()).unwrap_or(self.known.newest).max(OLDEST)
    }

    fn subject<'t>(
        &'t self,
        table: &'t Table,
        index: &'t Index,
        profile: Option<&'t IndexProfile>,
        history: &'t KeptVersions,
        release: Major,
    ) -> Subject<'t> {
        let (known, mender) =
            (self.known, Mender { table, index, profile, known: self.known, current: self.current_of(table) });
        let (reader, is_beyond_catalogue) = (release.min(known.newest), release > known.newest);
        Subject { table, index, history, known, reader, is_beyond_catalogue, mender }
    }

    fn current_of(&self, table: &Table) -> Major {
        self.current.or(table.writer()).unwrap_or(self.known.newest).clamp(OLDEST, self.known.newest)
    }

    /// The decoder and the reader. With no `last_written`, the decoder stands in for that.
    fn start(
        &self,
        engines: &'a dyn Engines,
        table: &Table,
        last_written: Option<&Table>,
    ) -> Result<(Rc<dyn Engine + 'a>, Reader<'a>)> {
        ensure!(
            !table.roots.own.uri()?.to_string_lossy().contains(char::is_control),
            "Lance cannot parse a path with a control character; rename it, or pass --no-verify"
        );
        let who = match (self.reader, last_written.map(|it| &it.manifest.writer_version)) {
            (Some(_), Some(_)) => Who::Reader,
            (None, Some(Some(writer))) if writer.library == "lance" => Who::Pylance(&writer.version),
            _ => Who::Decoder,
        };
        let start = |who| engines.start(who).map_err(|error| anyhow!("{error}"));
        let reader = Reader::new(engines, start(who)?, table);
        Ok((start(Who::Decoder)?, reader))
    }

    /// Each index, and the primary key. `full` otherwise says why there is no full check.
    fn check_rest(
        &self,
        table: &Table,
        release: Major,
        full: Result<&Full, (CheckId, &str)>,
        knows_coverage: bool,
        report: &mut TableReport,
    ) -> Result<()> {
        let (known, root) = (self.known, &table.roots.own);
        prefetch_index_files(table);
        let (history, profiles) =
            (KeptVersions::new(table, known), Vec::from_iter(table.indexes.iter().map(IndexProfile::of)));
        let is_wanted = |index: Option<&str>| self.only.is_none_or(|only| only == index);
        for (index, profile) in table.indexes.iter().zip(&profiles).filter(|(index, _)| is_wanted(Some(&index.name))) {
            let (subject, mut checklist) =
                (self.subject(table, index, profile.as_ref(), &history, release), Checklist::default());
            check_index(&subject, full, knows_coverage, &mut checklist)?;
            ensure!(!root.has_failed_reads());
            if full.is_ok() {
                let (verified, figures) = (report.verified.get_or_insert(Verified::default()), &checklist.figures);
                verified.indexes += usize::from(checklist.was_checked(Aspect::Values));
                (verified.entries, verified.rows) = (verified.entries + figures.entries, verified.rows + figures.rows);
                *report.queries.get_or_insert(0) += figures.queries;
            }
            let (checked, findings) = checklist.close(index.name.clone(), profile.as_ref().map(IndexProfile::kind));
            report.checks.push(checked);
            report.findings.extend(findings.into_iter().map(|finding| complete(&subject, finding)));
        }
        report.profile = Profile::of(table, profiles.into_iter().flatten().collect());
        let rows = full.map(|full| (full.reading, full.reader)).map_err(|(_, why)| why);
        // The fuzzer asks nothing, and minds no key.
        if is_wanted(None) && (full.is_err() || self.asking.is_some()) {
            report.findings.extend(whole::key::check(table, rows.map(|it| it.0))?);
        }
        own::check(self.queries, self.asking.and_then(|it| it.min_recall), table, rows, report)
    }
}

/// Whoever writes the table now also reads its older versions.
fn newest_beside(target: &Target, table: &Table) -> Option<Table> {
    (target.role != Role::Newest).then(|| Table::open(&table.roots.own, None).ok()).flatten()
}

fn check_index(
    subject: &Subject,
    full: Result<&Full, (CheckId, &str)>,
    knows_coverage: bool,
    checklist: &mut Checklist,
) -> Result<()> {
    metadata::run(metadata::OF_FORM, subject, checklist)?;
    checklist.done(&[Aspect::Files]);
    if knows_coverage {
        metadata::run(metadata::OF_COVERAGE, subject, checklist)?;
        checklist.done(&[Aspect::Metadata]);
    }
    if let (Ok(full), Some(column)) = (full, &subject.index.column) {
        full.check(subject, column, checklist)?;
    }
    if knows_coverage && !(checklist.was_checked(Aspect::Rows) && checklist.was_checked(Aspect::Values)) {
        metadata::run(metadata::OF_HISTORY, subject, checklist)?;
    }
    if let Err((check, why)) = full {
        metadata::check_negation(subject).into_iter().for_each(|it| checklist.add(it));
        checklist.skip(check, BEYOND_METADATA, why);
    }
    Ok(())
}

fn prefetch_index_files(table: &Table) {
    let segments = table.indexes.iter().flat_map(|index| &index.segments).filter(|segment| segment.folder.is_remote());
    let files = segments
        .flat_map(|segment| segment.metadata.files.iter().filter_map(|file| segment.folder.inside(&file.path).ok()));
    Location::prefetch(&files.collect::<Vec<_>>());
}

fn complete(subject: &Subject, mut finding: Finding) -> Finding {
    let remedy = finding.remedy.take().unwrap_or_else(|| subject.mender.rebuild_for(subject.reader));
    let may_lose_settings =
        finding.check == CheckId::DamagedFile && !remedy.steps.is_empty() && remedy.advice.is_none();
    let remedy = if may_lose_settings { remedy.and("add any setting that only the damaged file had") } else { remedy };
    let fault = finding.fault.take().or_else(|| subject.fault(finding.check));
    Finding { index: Some(subject.index.name.clone()), fault, remedy: Some(remedy), ..finding }
}
