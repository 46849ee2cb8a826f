//! The writes that overtook the handle of a `race`, and the serial orders that they allow (COM-1).

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::model::{Ending, Line, Open, Step, Timeline};

/// The position of the case's `race`.
pub fn position(steps: &[Step]) -> Option<usize> {
    steps.iter().position(|step| matches!(step, Step::Race { .. }))
}

/// Whether its `race` has another write between two of its requests (COM-13).
pub fn overlaps(steps: &[Step]) -> bool {
    steps.iter().any(|step| matches!(step, Step::Race { overlaps: true, .. }))
}

/// If a race was refused the tag or the branch of this name, the table itself is opened in its place.
pub fn without_fork(open: &Open, never_made: Option<&str>) -> Open {
    let mut open = open.clone();
    for name in [&mut open.tag, &mut open.branch] {
        name.take_if(|name| Some(name.as_str()) == never_made);
    }
    open
}

/// The positions of the writes since the handle of the race at `race` last saw the newest version.
pub fn came_between(steps: &[Step], race: usize) -> Result<Vec<usize>> {
    let handle = steps[race].handle().context("the write in a `race` needs a `handle`")?;
    let (mut timeline, mut between) = (Timeline::default(), Vec::new());
    for (position, step) in steps[..race].iter().enumerate() {
        timeline.advance(step).map_err(anyhow::Error::msg)?;
        let is_opened = matches!(step, Step::Open(open) if open.handle == handle);
        // A cleanup or a tag makes no version, and can still overlap.
        let is_inside = overlaps(steps) && position + 1 == race;
        if !timeline.is_stale(Some(handle)) && !is_inside {
            between.clear();
        } else if step.inner().is_write() && timeline.line(step.handle()) == Line::Main {
            between.push(position);
        } else {
            ensure!(!is_inside, "`overlaps` needs a plain write just before the race");
            ensure!(!is_opened, "the handle of a `race` must be opened at the newest version");
        }
    }
    ensure!(timeline.line(Some(handle)) == Line::Main, "a `race` cannot be on a branch or a clone");
    ensure!(!between.is_empty(), "no other write has come since the handle `{handle}` was opened");
    Ok(between)
}

/// Refuses steps that would mean something else in another serial order: those that name a version from the time of
/// the race, by its number, by a handle that stands at it, or by a fork.
pub fn check_around(steps: &[Step], race: usize) -> Result<()> {
    let start = came_between(steps, race)?[0];
    let settled = Timeline::after(&steps[..start]).version(None);
    let mut unsettled = BTreeSet::new();
    if overlaps(steps) {
        check_overlap(steps, race)?;
    }
    for (position, step) in steps.iter().enumerate().skip(start) {
        let (number, is_during) = (position + 1, position <= race);
        let (version, is_fork) = match step.inner() {
            Step::Open(open) => (open.version, false),
            Step::Restore(restore) => (restore.version, false),
            other => (None, other.fork().is_some()),
        };
        ensure!(
            version.is_none_or(|it| it <= settled),
            "step {number}: after version {settled}, the numbers depend on the ending"
        );
        ensure!(
            !is_fork || !is_during || (overlaps(steps) && step.handle().is_some()),
            "step {number}: a branch or a tag takes part in a race only through a handle, and with `overlaps`"
        );
        let depends_on_place = !is_during || is_fork || matches!(step.inner(), Step::Restore(_));
        if let Some(handle) = step.handle().filter(|handle| depends_on_place && unsettled.contains(handle)) {
            bail!("step {number}: where the handle `{handle}` stands depends on the ending, so open it again first");
        }
        match step {
            Step::Open(open) if is_during && open.version.is_none() => drop(unsettled.insert(open.handle.as_str())),
            Step::Open(open) => drop(unsettled.remove(open.handle.as_str())),
            _ => unsettled.extend(step.handle().filter(|_| is_during && step.inner().is_write())),
        }
    }
    Ok(())
}

/// The late write is done by a process of its own, on a table in a bucket.
fn check_overlap(steps: &[Step], race: usize) -> Result<()> {
    let (late, inside) = (steps[race].handle(), &steps[race - 1]);
    ensure!(inside.is_write(), "`overlaps` needs a plain write just before the race");
    let is_its_open = |step: &&Step| matches!(step, Step::Open(open) if Some(open.handle.as_str()) == late);
    let uses = steps.iter().filter(|step| is_its_open(step) || step.handle() == late).count();
    ensure!(uses == 2, "with `overlaps`, the handle of the race is opened once, and used for nothing else");
    let needs_folder = |step: &Step| matches!(step.inner(), Step::Clone(_) | Step::Recreate(_) | Step::SwapRoles {});
    ensure!(!steps.iter().any(needs_folder), "a case with `overlaps` has no `clone`, `recreate` or `swap_roles`");
    Ok(())
}

/// For each ending, a history of one writer that ends so. The steps after the race keep their positions.
pub fn serial_orders(steps: &[Step], race: usize) -> Result<Vec<(Ending, Vec<Step>)>> {
    let between = came_between(steps, race)?;
    let mut rewritten = steps.to_vec();
    for &position in between.iter().chain([&race]) {
        let write = if position == race { steps[race].inner() } else { &steps[position] };
        rewritten[position] = afresh(write, &steps[..position]);
    }
    let order = |place: usize| {
        let mut order = rewritten.clone();
        order[place..=race].rotate_right(1);
        order
    };
    let mut refused = steps.to_vec();
    let mut idle = Open::default();
    idle.handle = steps[race].handle().unwrap_or_default().to_owned();
    refused[race] = Step::Open(idle);
    for step in &mut refused[race..] {
        if let Step::Open(open) = step {
            *open = without_fork(open, steps[race].fork().map(|fork| fork.name.as_str()));
        }
    }
    let earlier = between.iter().enumerate().map(|(writes, &place)| (Ending::After(writes), order(place)));
    Ok([(Ending::Last, order(race))].into_iter().chain(earlier).chain([(Ending::Refused, refused)]).collect())
}

/// The write as it is done on the newest version.
fn afresh(write: &Step, earlier: &[Step]) -> Step {
    match write {
        // It has the columns that its writer saw.
        Step::Append(append) => {
            let (mut append, seen) = (append.clone(), Timeline::after(earlier).columns(write.handle()));
            append.columns.get_or_insert_with(|| seen.iter().map(|column| column.name.clone()).collect());
            append.handle = None;
            Step::Append(append)
        }
        // Its handle says which version comes back, or gets the name.
        Step::Branch(_) | Step::Tag(_) => write.clone(),
        Step::Restore(restore) if restore.version.is_none() => write.clone(),
        // What two writers both drop is gone, as each was told.
        Step::DropIndex(_) | Step::DropColumn(_) => {
            Step::Attempt { step: Box::new(write.clone().through(None)), must_refuse: false }
        }
        // In this order it may match no row, and so have none to move.
        Step::MergeInsert(merge) => {
            let mut merge = merge.clone();
            (merge.handle, merge.in_place) = (None, None);
            Step::MergeInsert(merge)
        }
        _ => write.clone().through(None),
    }
}
