//! Text that is safe in a spreadsheet.

use crate::Usdc;
use crate::text::printable;

/// Somebody else's text as a cell of a spreadsheet, which would run one that starts like a formula.
/// A negative amount is a number, and stays one.
pub fn spreadsheet_cell(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<Usdc>().is_err();
    if is_formula { format!("'{text}") } else { text }
}
