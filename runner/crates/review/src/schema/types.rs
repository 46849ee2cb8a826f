//! Messages and enums that were renamed, moved, removed or added. A name reaches the wire only as a type URL.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::wording::count;

use super::{Comparison, pairing::Type};
use crate::{
    Subset,
    change::{Change, Severity::*, Verdict},
};

impl Comparison<'_> {
    pub(super) fn names(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for (old, new) in self.pairing.pairs.iter().filter(|(old, new)| self.has_own_new_name(old, new)) {
            let (severity, reason) = renamed(old, new, self.pairing.is_root(old));
            changes.push(Change::new(severity, old.full_name(), reason).at(new.place(self.new)));
        }
        let files = self.pairing.pairs.iter().map(|(old, new)| (old.file(), new.file()));
        let changed = files.filter(|(old, new)| old.syntax() != new.syntax());
        for (name, (old, new)) in BTreeMap::from_iter(changed.map(|files| (files.0.name().to_owned(), files))) {
            let [was, is] = [&old, &new].map(|file| format!("{:?}", file.syntax()).to_lowercase());
            let effect = "unknown values of enums, and strings that are no UTF-8, are now read differently";
            let change = Change::new(Risky, name, format!("syntax changed from {was} to {is}: {effect}"));
            changes.push(change.at(self.new.place_at(&new, None)));
        }
        if self.subset != Subset::New {
            let reached = self.reached_by_fields();
            let is_judged_at_fields =
                |old: &&Type| !old.is_details() && (matches!(old, Type::Enum(_)) || reached.contains(old.full_name()));
            let (held, whole): (Vec<_>, Vec<_>) = outermost(&self.pairing.removed).partition(is_judged_at_fields);
            changes.extend(listed(&held, "removed: each field that held one is judged on its own"));
            changes.extend(whole.into_iter().map(|old| self.removed(old)));
        }
        if self.subset != Subset::Old {
            let (details, others): (Vec<_>, Vec<_>) = outermost(&self.pairing.added).partition(|new| new.is_details());
            changes.extend(listed(&others, "added"));
            let reason = "new details message: older readers skip an index of this type (VER-2)";
            changes.extend(
                details.iter().map(|new| Change::new(Compatible, new.full_name(), reason).at(new.place(self.new))),
            );
        }
        changes
    }

    /// The old types that fields lead to from a message that is judged itself. Removed messages that only hold each
    /// other are not among them.
    fn reached_by_fields(&self) -> BTreeSet<String> {
        let roots = self.pairing.removed.iter().filter(|old| self.pairing.is_root(old));
        let mut pending: Vec<Type> =
            self.pairing.pairs.iter().map(|(old, _)| old).chain(roots).flat_map(Type::held_types).collect();
        let mut reached = BTreeSet::new();
        while let Some(named) = pending.pop() {
            if reached.insert(named.full_name().to_owned()) {
                pending.extend(named.held_types());
            }
        }
        reached
    }

    /// A nested type that only follows its parent is no change of its own.
    fn has_own_new_name(&self, old: &Type, new: &Type) -> bool {
        let parents = old.parent().zip(new.parent());
        let has_same_parent = parents.is_some_and(|(old, new)| self.pairing.became(old.full_name(), new.full_name()));
        old.full_name() != new.full_name() && !(has_same_parent && old.name() == new.name())
    }

    fn removed(&self, old: &Type) -> Change {
        let (severity, effect) = if old.is_details() {
            (Breaking, "its type URL is stored data, and indexes that carry it are lost")
        } else if self.stored.get_message_by_name(old.full_name()).is_some() {
            (Breaking, "tables store it")
        } else {
            (Risky, "safe only if nothing stores or sends it")
        };
        Change::new(severity, old.full_name(), format!("message removed, or renamed: {effect}")).at(old.place(self.old))
    }
}

/// One change for many harmless changes, so that they do not bury the others.
fn listed(types: &[&Type], reason: &str) -> Option<Change> {
    let names = types.iter().map(|named| format!("{} {}", named.noun(), named.full_name())).collect();
    (!types.is_empty()).then(|| Change::new(Compatible, count(types.len(), "type"), reason).showing(names))
}

fn renamed(old: &Type, new: &Type, is_root: bool) -> Verdict {
    let is_moved = old.file().package_name() != new.file().package_name();
    let is_outer_message = matches!(old, Type::Message(_)) && old.parent().is_none();
    let (severity, effect) = if old.is_details() && old.full_name().eq_ignore_ascii_case(new.full_name()) {
        (Compatible, "type URLs compare without regard to letter case (DET-6)")
    } else if old.is_details() {
        (
            Breaking,
            "its type URL is stored data, and a reader that knows only one name loses the indexes with the other",
        )
    } else if is_outer_message && (is_root || is_moved) {
        (Risky, "safe only if no Any holds it, as that stores its name")
    } else {
        (Compatible, "a field does not store the name of its type")
    };
    (severity, format!("{} to {}: {effect}", if is_moved { "moved" } else { "renamed" }, new.full_name()))
}

/// Leaves out the types that come or go with their parent.
fn outermost(types: &[Type]) -> impl Iterator<Item = &Type> {
    let names: BTreeSet<&str> = types.iter().map(Type::full_name).collect();
    types.iter().filter(move |named| named.parent().is_none_or(|parent| !names.contains(parent.full_name())))
}
