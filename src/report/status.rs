//! The status of clusters as two tables, which fit 100 columns.

use console::{Alignment, measure_text_width, pad_str};
use jiff::Timestamp;

use crate::ops::status::{ClusterState, Status, Summary, Usage};
use crate::text::one_line;

const WIDTH: usize = 100;
const GAP: &str = "  ";
const WIDEST_CELL: usize = 16;

pub fn tables(Status { clusters, quota }: &Status, now: Timestamp) -> String {
    let header =
        ["NAME", "VERSION", "UPGRADE", "READY", "OUTDATED", "EDITS", "BACKUP", "CERTS", "LOCK"];
    let text = table(header, clusters.iter().map(|it| row(it, now)).collect());
    let Some(quota) = quota else { return text };
    let own = clusters.iter().filter_map(|it| Some(usage(&it.name, it.usage?)));
    let rows = own.chain([usage("(whole project)", quota.used), usage("(quota)", quota.limit)]);
    format!("{text}\n{}", table(["NAME", "CORES", "MEMORY", "VOLUMES"], rows.collect()))
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |it| one_line(&it.to_string()))
}

fn row(it: &Summary, now: Timestamp) -> [String; 9] {
    let ready = match it.state {
        ClusterState::Running | ClusterState::Changing => it
            .nodes
            .map(|all| format!("{}/{all}", it.ready_nodes.map_or("?".into(), |it| it.to_string()))),
        ClusterState::NotBuilt => Some("not built".into()),
        ClusterState::Hibernating => Some("hibernating".into()),
        ClusterState::ManagedByKops => Some("kops's".into()),
        ClusterState::Moved => Some("moved".into()),
        ClusterState::Unreadable => Some("unreadable".into()),
    };
    let left = |end: Timestamp| if end < now { "expired".into() } else { span(now, end) };
    [
        it.name.clone(),
        cell(it.kubernetes_version.as_ref()),
        cell(it.upgrade.as_ref()),
        cell(ready),
        cell(it.outdated_servers),
        cell(it.unapplied_revisions),
        cell(it.last_backup.map(|time| span(time, now))),
        cell(it.certificates_expire.map(left)),
        cell(it.lock.as_ref().map(|holder| &holder.who)),
    ]
}

/// In the largest unit of which there are two.
fn span(from: Timestamp, to: Timestamp) -> String {
    let seconds = to.duration_since(from).as_secs().max(0);
    let units = [(365 * 86_400, 'y'), (86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

fn usage(name: &str, Usage { cores, memory_mib, disk_gib }: Usage) -> [String; 4] {
    let gib = |size: Option<u64>| cell(size.map(|size| format!("{size}Gi")));
    [name.into(), cell(cores), gib(memory_mib.map(|mib| mib.div_ceil(1024))), gib(disk_gib)]
}

/// The first column gets the room that the others leave.
fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    mut rows: Vec<[String; COLUMNS]>,
) -> String {
    rows.insert(0, header.map(String::from));
    let widest =
        |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let others = Vec::from_iter((1..COLUMNS).map(|column| widest(column).min(WIDEST_CELL)));
    let room = WIDTH.saturating_sub(others.iter().map(|width| width + GAP.len()).sum());
    let widths = [vec![widest(0).min(room)], others].concat();
    let line = |row: &[String; COLUMNS]| {
        let fit = |(cell, &width): (&String, &usize)| {
            let cut = (measure_text_width(cell) > width).then_some("…");
            pad_str(cell, width, Alignment::Left, cut).into_owned()
        };
        Vec::from_iter(row.iter().zip(&widths).map(fit)).join(GAP).trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_to_fit() {
        let rows = [["n".repeat(200), "w".repeat(50)], ["short".into(), "-".into()]];
        let text = table(["NAME", "LOCK"], rows.into());
        assert_eq!(Vec::from_iter(text.lines().map(measure_text_width)), [88, 100, 85]);
        assert_eq!(text.matches('…').count(), 2);
    }

    #[test]
    fn a_span_has_one_unit() {
        let spans = [-5, 119, 120, 7200, 47 * 3600, 700 * 86_400, 3650 * 86_400]
            .map(|it| span(Timestamp::UNIX_EPOCH, Timestamp::from_second(it).unwrap()));
        assert_eq!(spans, ["0s", "119s", "2m", "2h", "47h", "700d", "10y"]);
    }
}
