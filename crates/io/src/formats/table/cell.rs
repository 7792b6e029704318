//! What a cell of a table says.

use crate::formats::text::{number, respelled};

const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\''];

/// A cell without the blanks around it, and the quotes that blanks hid from the CSV reader.
#[inline]
pub(super) fn trimmed(cell: &str) -> &str {
    if cell.as_bytes().first().is_some_and(|&b| b.is_ascii_digit() || b == b'-')
        && cell.as_bytes().last().is_some_and(u8::is_ascii_digit)
    {
        return cell;
    }
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).map_or(cell, str::trim)
}

/// One way to read the points and commas of a table's numbers.
#[derive(Clone, Copy)]
pub(super) struct Notation {
    pub(super) decimal_comma: bool,
    /// Whether the user chose it, so that `1,234` and `1.234` are not in doubt.
    pub(super) is_chosen: bool,
}

impl Notation {
    #[inline]
    pub(super) fn value(self, cell: &str) -> Option<f64> {
        short_decimal(cell, if self.decimal_comma { b',' } else { b'.' })
            .or_else(|| self.long_value(cell))
    }

    fn long_value(self, cell: &str) -> Option<f64> {
        let plain = match self.decimal_comma {
            true => respelled(cell, ',').or_else(|| number(cell).filter(|n| !n.is_finite())),
            false => number(cell),
        };
        plain.or_else(|| self.unusual_value(cell))
    }

    /// Numbers with marks between their thousands.
    #[cold]
    fn unusual_value(self, cell: &str) -> Option<f64> {
        if is_ambiguous(cell) && !self.is_chosen {
            return None;
        }
        let (decimal, group) = if self.decimal_comma { (',', '.') } else { ('.', ',') };
        let is_mark = |c: char| c == group || GROUP_MARKS.contains(&c);
        let (whole, fraction) = cell.split_at(cell.find(decimal).unwrap_or(cell.len()));
        is_grouped(whole, is_mark)
            .then(|| respelled(&(whole.replace(is_mark, "") + fraction), decimal))?
    }
}

/// The value of up to 15 digits with a mark among them, which most cells are. The digits and the
/// power of ten are exact in f64, so their quotient is rounded correctly (Clinger, 1990).
#[inline]
fn short_decimal(cell: &str, mark: u8) -> Option<f64> {
    let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
    if digits.len() > 15 || !digits.last()?.is_ascii_digit() {
        return None;
    }
    let (mut whole, mut divisor) = (0i64, 0i64);
    for &byte in digits {
        if byte.is_ascii_digit() {
            whole = 10 * whole + i64::from(byte - b'0');
            divisor *= 10;
        } else if byte == mark && divisor == 0 {
            divisor = 1;
        } else {
            return None;
        }
    }
    let value = if divisor == 0 { whole as f64 } else { whole as f64 / divisor as f64 };
    Some(if digits.len() < cell.len() { -value } else { value })
}

/// Whether these are digits in groups of three, as in `-12,345,678`.
fn is_grouped(whole: &str, is_mark: impl Fn(char) -> bool) -> bool {
    let mut groups = whole.trim_start_matches(['-', '+', '\u{2212}']).split(is_mark);
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && is_digits(first)
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the one mark of a cell could be a decimal mark or stand for thousands, as in `1,234`.
pub(super) fn is_ambiguous(cell: &str) -> bool {
    cell.matches(['.', ',']).count() == 1 && is_grouped(cell, |c| c == '.' || c == ',')
}

/// 1 for `true` and 0 for `false`, in any letter case.
pub(super) fn truth(cell: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell)).map(|n| n as f64)
}

/// What a cell is in any notation, or as a truth value.
pub(super) fn value(cell: &str) -> Option<f64> {
    let read = |decimal_comma| Notation { decimal_comma, is_chosen: true }.value(cell);
    read(false).or_else(|| read(true)).or_else(|| truth(cell)).filter(|_| !cell.ends_with(','))
}

pub(super) fn is_number(cell: &str) -> bool {
    value(cell).is_some()
}

pub(super) fn is_whole(cell: &str) -> bool {
    is_digits(cell.trim_start_matches(['-', '+']))
}

/// Whether a cell is a usual mark for a missing value, or a spreadsheet's error such as `#DIV/0!`.
pub(super) fn is_missing(cell: &str) -> bool {
    let marks = ["n/a", "#n/a", "#nv", "na", "null", "none", "missing", "-", "--", "?"];
    let is_error = |code: &str| {
        code.ends_with(['!', '?']) && !code.contains(|c: char| c.is_lowercase() || c == ' ')
    };
    marks.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
        || cell.strip_prefix('#').is_some_and(is_error)
}

/// Whether a cell reads as a word, rather than as a number that is missing or damaged.
pub(super) fn is_word(cell: &str) -> bool {
    let start = cell.trim_start_matches(['-', '+', '.', '<', '>', '~', '\u{2212}']);
    start.starts_with(|c: char| !c.is_numeric() && c != '*')
        && !is_missing(cell)
        && !is_number(cell)
}

pub(super) fn is_bracketed(cell: &str) -> bool {
    cell.starts_with(['(', '[']) && cell.ends_with([')', ']'])
}

/// Whether a row below a header underlines it, or gives units for most of these numeric columns.
pub(super) fn is_caption(cells: &[String], numeric: &[usize]) -> bool {
    let filled = || cells.iter().map(String::as_str).filter(|cell| !cell.is_empty());
    let is_dash = |cell: &str| cell.chars().all(|c| "-=+:_\u{2013}\u{2014}".contains(c));
    let known = filled().filter(|cell| *cell == "1" || is_dash(cell) || is_unit(cell));
    let has_units = numeric.iter().any(|&c| cells.get(c).is_some_and(|cell| is_unit(cell)))
        && filled().all(|cell| cell == "1" || !is_number(cell))
        && 2 * known.count() > filled().count();
    has_units || filled().all(is_dash)
}

/// Whether a cell is a unit such as `[m]`, `kPa` or `eV/Å`.
fn is_unit(cell: &str) -> bool {
    const UNITS: &str = "m g s A K mol N Pa J W V Hz T C F S Ω ohm L l eV Ha Ry Å bohr bar atm rad \
        deg ° °C °F % h min sec ppm rpm dB au atom degC degF psi Torr cal wt% at% Angstrom";
    let is_known = |symbol: &str| UNITS.split(' ').any(|unit| unit == symbol);
    let is_prefixed = |symbol: &str| {
        symbol
            .strip_prefix(['f', 'p', 'n', 'u', 'µ', 'μ', 'm', 'c', 'h', 'k', 'M', 'G'])
            .is_some_and(is_known)
    };
    let is_operator = |c: char| c.is_numeric() || "/*^-·. ".contains(c);
    let mut symbols = cell.split(is_operator).filter(|symbol| !symbol.is_empty()).peekable();
    let spelled = symbols.peek().is_some() && symbols.all(|s| is_known(s) || is_prefixed(s));
    let is_amount = || cell.split(['(', ')', '[', ']', ' ']).any(|s| s != "1" && is_number(s));
    is_bracketed(cell) && !is_amount() || spelled && (is_word(cell) || cell.starts_with("1/"))
}
