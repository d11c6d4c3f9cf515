//! Tables laid out as kops does, so that scripts which cut its output keep working.

use std::fmt;

use console::measure_text_width;

use crate::spec::Group;
use crate::text::one_line;

const TAB_STOP: usize = 8;

/// A heading, and the cell that an item has under it.
pub type Column<T> = (&'static str, fn(&T) -> String);

/// `{}` prints the header and the rows, aligned with tabs.
pub struct Table {
    lines: Vec<Vec<String>>,
}

impl Table {
    /// Sorts the rows.
    pub fn new<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Self {
        Self::in_order(header, rows).sorted()
    }

    /// Keeps the rows' order.
    pub fn in_order<const N: usize>(
        header: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> Self {
        let rows = rows.map(|row| row.map(|cell| one_line(&cell)));
        Self { lines: [header.map(String::from)].into_iter().chain(rows).map(Vec::from).collect() }
    }

    /// A row for each item, in their order.
    pub fn of<T, const N: usize>(items: &[T], columns: [Column<T>; N]) -> Self {
        let rows = items.iter().map(|item| columns.map(|(_, cell)| cell(item)));
        Self::in_order(columns.map(|(heading, _)| heading), rows)
    }

    pub fn sorted(mut self) -> Self {
        self.lines[1..].sort();
        self
    }

    /// Leaves out the column with this heading, unless it is wanted.
    pub fn optional(mut self, heading: &str, is_wanted: bool) -> Self {
        if let Some(column) = self.lines[0].iter().position(|it| !is_wanted && it == heading) {
            self.lines.iter_mut().for_each(|line| drop(line.remove(column)));
        }
        self
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stops_in = |cell: &str| measure_text_width(cell) / TAB_STOP;
        let widest_in = |column: usize| self.lines.iter().map(|line| stops_in(&line[column])).max();
        let widest = Vec::from_iter((0..self.lines[0].len()).filter_map(widest_in));
        for line in &self.lines {
            let mut tabs = 0;
            for (cell, widest) in line.iter().zip(&widest) {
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
        let table =
            Table::new(["NAME", "ROLE", "NOTE"], rows.iter().map(|row| row.map(String::from)));
        let expected = "NAME\t\tROLE\t\tNOTE\na\t\t12345678\t\nworkers-a\tNode\t\ttwo lines\n";
        assert_eq!(table.to_string(), expected);
    }
}
