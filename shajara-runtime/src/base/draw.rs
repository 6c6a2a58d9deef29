//! Draws a tree as text, for snapshots and recordings.

use std::fmt;

/// Lines deeper than this show their depth as a number, which keeps the output linear in the size
/// of the tree.
const MAX_INDENT: usize = 64;

/// Draws the tree under `root`, calling `line` for each node. The output has no trailing newline.
pub(crate) fn tree<N, I: Iterator<Item = N>>(
    f: &mut fmt::Formatter<'_>,
    root: N,
    children: impl Fn(&N) -> I,
    line: impl Fn(&mut fmt::Formatter<'_>, &N) -> fmt::Result,
) -> fmt::Result {
    line(f, &root)?;
    // For each ancestor of the next line, the children that are still to be drawn.
    let mut levels = vec![children(&root).peekable()];
    while let Some(siblings) = levels.last_mut() {
        let Some(node) = siblings.next() else {
            levels.pop();
            continue;
        };
        let is_last = siblings.peek().is_none();
        let depth = levels.len();

        f.write_str("\n")?;
        for level in &mut levels[..depth.min(MAX_INDENT) - 1] {
            let goes_on = level.peek().is_some();
            f.write_str(if goes_on { "│  " } else { "   " })?;
        }
        f.write_str(if is_last { "└─ " } else { "├─ " })?;
        if depth > MAX_INDENT {
            write!(f, "(depth {depth}) ")?;
        }
        line(f, &node)?;
        levels.push(children(&node).peekable());
    }
    Ok(())
}
