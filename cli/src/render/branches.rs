//! An agent's work in git.

use tabmesh_protocol::reply::{Applied, Committed, Diff, Landed, OwnTree};

use super::{indent, inline, table};

/// Changed files that are named.
const LISTED: usize = 100;

pub fn withheld(paths: &[String]) -> Option<String> {
    reasons(paths).map(|reasons| format!("left out, {reasons}"))
}

/// Why each of these paths is no part of some work.
pub(super) fn reasons(paths: &[String]) -> Option<String> {
    let (folders, files): (Vec<_>, Vec<_>) =
        paths.iter().map(String::as_str).partition(|it| it.ends_with('/'));
    let kinds = [
        ("untracked files that look like credentials", files),
        ("repositories of their own", folders),
    ];
    let present = kinds.iter().filter(|(_, paths)| !paths.is_empty());
    let reasons =
        Vec::from_iter(present.map(|(kind, paths)| format!("as {kind}: {}", paths.join(", "))));
    (!reasons.is_empty()).then(|| inline(&reasons.join("; ")))
}

fn changes(changes: &[String], count: usize) -> String {
    let mut lines = Vec::from_iter(changes.iter().take(LISTED).map(|change| inline(change)));
    lines.extend((count > lines.len()).then(|| format!("and {} more", count - lines.len())));
    indent(&lines.join("\n"))
}

pub fn applied(Applied { folder, changes: changed, is_merging }: &Applied) -> String {
    let heading = match changed.is_empty() {
        true => format!("{} has all of that already", folder.display()),
        false => format!("applied to {}", folder.display()),
    };
    let merging = if *is_merging { "; the next commit records the merge" } else { "" };
    format!("{}{merging}\n{}", inline(&heading), changes(changed, changed.len()))
}

pub fn committed(Committed { commit, snapshot }: &Committed) -> String {
    let heading = if *commit == snapshot.head {
        "nothing to commit".into()
    } else {
        format!("committed {commit:.12}")
    };
    format!(
        "{heading}\n{}{}",
        changes(&snapshot.changes, snapshot.changed),
        withheld(&snapshot.withheld).unwrap_or_default()
    )
}

pub fn diff_stat(diff: &Diff) -> String {
    let rows = diff
        .paths
        .iter()
        .map(|it| [it.path.clone(), format!("+{}", it.added), format!("-{}", it.removed)]);
    format!("{}{} since {:.12}", table(rows), diff.changes, inline(&diff.changes.base))
}

pub fn landed(Landed { name, branch, commit, landed, changes, check, .. }: &Landed) -> String {
    let checked = if check.is_some() { "the check passed" } else { "no check was given" };
    inline(&match landed {
        true => format!("landed {name} on {branch} at {commit:.12}: {changes}; {checked}"),
        false => format!("{branch} has all the work of {name} already"),
    })
}

/// For a dry run.
pub fn landing(Landed { name, folder, branch, check, .. }: &Landed) -> String {
    let check =
        check.as_ref().map_or("with no check".into(), |check| format!("if `{check}` passes"));
    inline(&format!("{name} would land on {branch} in {}, {check}", folder.display()))
}

pub fn own_trees(trees: &[OwnTree]) -> String {
    if trees.is_empty() {
        return "no work trees; `tabmesh run NAME --worktree` makes one".into();
    }
    table(trees.iter().map(|OwnTree { path, agent, project, branch, kept }| {
        let kept = kept.as_ref().map_or("can be removed".into(), |why| format!("kept: {why}"));
        let [project, branch] = [project, branch].map(|it| it.clone().unwrap_or_default());
        [agent.clone(), project, branch, path.display().to_string(), kept]
    }))
}
