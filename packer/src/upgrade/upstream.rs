//! A diff of what upstream changed in a patched file, around the places that the patch edits.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffOp, DiffTag};

use crate::manifest::Edit;

/// The unchanged lines that are shown on each side of a change.
const CONTEXT: usize = 3;
/// A diff of up to this many lines is shown whole.
const SHORT_DIFF: usize = 40;
/// Of a longer diff, only the lines this near to an edit are shown.
const NEAR: usize = 20;
const MAX_SHOWN: usize = 200;
/// A longer line, as in minified code, is compared and shown in pieces.
const MAX_PIECE_BYTES: usize = 240;
/// Past this, the diff is still right but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(5);

/// One release of the file, in pieces: lines, or parts of long lines.
struct Side<'a> {
    pieces: Vec<&'a str>,
    /// The number of the line that each piece is part of.
    lines: Vec<usize>,
    /// The pieces around each place that an edit's text is found in.
    near_edits: Vec<Range<usize>>,
}

impl<'a> Side<'a> {
    fn new(text: &'a str, edits: &[Edit]) -> Self {
        let mut pieces = Vec::new();
        let mut lines = Vec::new();
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            split_line(line, &mut pieces);
            lines.resize(pieces.len(), number);
        }
        let mut ends = Vec::with_capacity(pieces.len());
        let mut offset = 0;
        for piece in &pieces {
            offset += piece.len();
            ends.push(offset);
        }
        let piece_at = |offset: usize| ends.partition_point(|&end| end <= offset);
        let mut near_edits = Vec::new();
        for Edit { find, .. } in edits {
            for (start, _) in text.match_indices(find.as_str()).take(MAX_SHOWN) {
                let first = piece_at(start).saturating_sub(NEAR);
                near_edits.push(first..piece_at(start + find.len()) + NEAR + 1);
            }
        }
        Self {
            pieces,
            lines,
            near_edits,
        }
    }

    /// Whether these pieces, or the gap that an empty range stands for, lie near an edit.
    fn is_near(&self, pieces: &Range<usize>) -> bool {
        let touches = |near: &Range<usize>| near.start <= pieces.end && pieces.start < near.end;
        self.near_edits.iter().any(touches)
    }

    fn line_of(&self, piece: usize) -> usize {
        let line = self.lines.get(piece).or(self.lines.last());
        line.copied().unwrap_or(1)
    }
}

/// A long line is cut where its statements end, so that a change in one leaves the other pieces as they were.
fn split_line<'a>(line: &'a str, pieces: &mut Vec<&'a str>) {
    if line.len() <= MAX_PIECE_BYTES {
        pieces.push(line);
        return;
    }
    for mut rest in line.split_inclusive([';', '{']) {
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(MAX_PIECE_BYTES));
            pieces.push(piece);
            rest = after;
        }
    }
}

/// A line of the diff.
struct Row<'a> {
    mark: char,
    text: &'a str,
    /// The positions of the piece, or of the gap where it would be, in the old file and in the new one.
    old: usize,
    new: usize,
    is_near: bool,
    starts_hunk: bool,
}

/// The lines of a unified diff, and a last one that counts the changed lines that it leaves out.
pub fn changes_around(old: &str, new: &str, edits: &[Edit]) -> Vec<String> {
    let old = Side::new(old, edits);
    let new = Side::new(new, edits);
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let operations = similar::capture_diff_slices_deadline(
        Algorithm::Patience,
        &old.pieces,
        &new.pieces,
        deadline,
    );
    let mut rows = Vec::new();
    for hunk in similar::group_diff_ops(operations, CONTEXT) {
        let first = rows.len();
        for operation in &hunk {
            push_rows(operation, &old, &new, &mut rows);
        }
        if let Some(row) = rows.get_mut(first) {
            row.starts_hunk = true;
        }
    }

    let is_short = rows.len() <= SHORT_DIFF;
    let mut shown = Vec::new();
    let mut left_out = 0;
    let mut follows_gap = false;
    for row in &rows {
        if !(is_short || row.is_near) || shown.len() >= MAX_SHOWN {
            follows_gap = true;
            left_out += usize::from(row.mark != ' ');
            continue;
        }
        if row.starts_hunk || follows_gap {
            shown.push(format!(
                "@@ -{} +{} @@",
                old.line_of(row.old),
                new.line_of(row.new)
            ));
        }
        follows_gap = false;
        let text = row
            .text
            .trim_end_matches(['\r', '\n'])
            .replace('\t', "    ");
        shown.push(format!("{}{text}", row.mark));
    }
    if left_out > 0 && shown.is_empty() {
        shown.push(format!(
            "({left_out} lines changed, none within {NEAR} lines of an edit)"
        ));
    } else if left_out > 0 {
        shown.push(format!(
            "({left_out} more lines changed elsewhere in the file)"
        ));
    }
    shown
}

fn push_rows<'a>(operation: &DiffOp, old: &Side<'a>, new: &Side<'a>, rows: &mut Vec<Row<'a>>) {
    let (tag, old_range, new_range) = operation.as_tag_tuple();
    let is_equal = tag == DiffTag::Equal;
    for (step, at) in old_range.clone().enumerate() {
        let in_new = new_range.start + if is_equal { step } else { 0 };
        rows.push(Row {
            mark: if is_equal { ' ' } else { '-' },
            text: old.pieces[at],
            old: at,
            new: in_new,
            is_near: old.is_near(&(at..at)) || new.is_near(&(in_new..in_new)),
            starts_hunk: false,
        });
    }
    if is_equal {
        return;
    }
    // An edit whose text is gone has no place in the new file, so what stands in its old place counts as near.
    let replaces_near = old.is_near(&old_range);
    for at in new_range {
        rows.push(Row {
            mark: '+',
            text: new.pieces[at],
            old: old_range.end,
            new: at,
            is_near: replaces_near || new.is_near(&(at..at)),
            starts_hunk: false,
        });
    }
}
