//! Tables laid out as kops does, so that scripts which cut its output keep working.

use std::fmt;

use console::measure_text_width;

use crate::spec::Group;
use crate::text::one_line;

const TAB_STOP: usize = 8;

/// `{}` prints the header and the sorted rows, aligned with tabs.
pub struct Table<const COLUMNS: usize> {
    lines: Vec<Vec<String>>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(header: [&str; COLUMNS], rows: impl IntoIterator<Item = [String; COLUMNS]>) -> Self {
        let mut table = Self::in_order(header, rows);
        table.lines[1..].sort();
        table
    }

    /// Keeps the rows' order.
    pub fn in_order(
        header: [&str; COLUMNS],
        rows: impl IntoIterator<Item = [String; COLUMNS]>,
    ) -> Self {
        let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
        Self { lines: [header.map(String::from)].into_iter().chain(rows).map(Vec::from).collect() }
    }

    /// Leaves out the column with this heading, unless it is wanted.
    pub fn optional(mut self, heading: &str, is_wanted: bool) -> Self {
        if let Some(column) = self.lines[0].iter().position(|it| !is_wanted && it == heading) {
            self.lines.iter_mut().for_each(|line| drop(line.remove(column)));
        }
        self
    }
}

impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stops_in = |cell: &str| measure_text_width(cell) / TAB_STOP;
        let widest: [usize; COLUMNS] = std::array::from_fn(|column| {
            self.lines
                .iter()
                .filter_map(|line| Some(stops_in(line.get(column)?)))
                .max()
                .unwrap_or(0)
        });
        for line in &self.lines {
            let mut tabs = 0;
            for (cell, widest) in line.iter().zip(widest) {
                write!(out, "{}{cell}", "\t".repeat(tabs))?;
                tabs = widest - stops_in(cell) + 1;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

pub fn group_row(group: &Group, places: String) -> [String; 6] {
    let Group { name, role, machine_type, min_size, max_size, .. } = group;
    let flavor = machine_type.clone().unwrap_or_default();
    [name.clone(), role.to_string(), flavor, min_size.to_string(), max_size.to_string(), places]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_sorted_and_aligned_on_tab_stops() {
        let rows = [["workers-a", "Node", "two\nlines"], ["a", "12345678", ""]];
        let table = Table::new(["NAME", "ROLE", "NOTE"], rows.map(|row| row.map(String::from)));
        let expected = "NAME\t\tROLE\t\tNOTE\na\t\t12345678\t\nworkers-a\tNode\t\ttwo lines\n";
        assert_eq!(table.to_string(), expected);
    }
}
