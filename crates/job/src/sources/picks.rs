//! What a caller picks from a data file, beyond what a model knows.

use tritonia_io::formats::Column;

use super::{Family, Picked, Reading};

/// Which parts of data files to read. By default, those that the model was trained on.
///
/// ```
/// let picks = tritonia::job::Picks::new().columns("pressure,3").header(true);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Picks {
    pub(crate) arrays: Vec<String>,
    pub(crate) columns: Vec<Vec<Column>>,
    pub(crate) header: Option<bool>,
    pub(crate) decimal_comma: Option<bool>,
}

impl Picks {
    /// Picks nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// A variable of a NetCDF, HDF5 or MATLAB file, or several with commas between them, which become
    /// channels. Or an array of an `.npz`, or a column or key of an XYZ file. Each call is for the
    /// next input.
    pub fn array(mut self, name: impl Into<String>) -> Self {
        self.arrays.push(name.into());
        self
    }

    /// Columns of a table, with commas between them: names, or numbers from 1. A number in double
    /// quotes is a name. Each call is for the next input.
    pub fn columns(self, list: impl Into<String>) -> Self {
        let name = |word: &str| {
            word.strip_prefix('"').and_then(|w| w.strip_suffix('"')).unwrap_or(word).into()
        };
        let column = |word: &str| word.parse().map_or_else(|_| name(word), Column::Number);
        self.column_list(list.into().split(',').map(str::trim).map(column))
    }

    /// The same, for columns that are apart already.
    #[doc(hidden)]
    pub fn column_list(mut self, columns: impl IntoIterator<Item: Into<Column>>) -> Self {
        self.columns.push(columns.into_iter().map(Into::into).collect());
        self
    }

    /// Whether tables have a header, where a file cannot show it.
    pub fn header(self, header: impl Into<Option<bool>>) -> Self {
        Self { header: header.into(), ..self }
    }

    /// Whether the decimal mark of tables is the comma, where a file cannot show it.
    pub fn decimal_comma(self, decimal_comma: impl Into<Option<bool>>) -> Self {
        Self { decimal_comma: decimal_comma.into(), ..self }
    }
}

impl Reading {
    pub fn with_layout(self, picks: &Picks) -> Self {
        Self { header: picks.header, decimal_comma: picks.decimal_comma, ..self }
    }

    /// With what is picked from the input at this position.
    pub fn with_picks(mut self, picks: &Picks, input: usize) -> Self {
        match picks.arrays.get(input) {
            Some(list)
                if self.family == Family::Variables
                    && (list.contains(',') || !self.channels.is_empty()) =>
            {
                (self.array, self.channels) =
                    (None, list.split(',').map(|own| own.trim().into()).collect());
            }
            Some(name) => self.array = Some(name.clone()),
            None => {}
        }
        if let Some(list) = picks.columns.get(input) {
            self.columns.clone_from(list);
            self.picked = Picked::ByFlag;
        }
        self.with_layout(picks)
    }
}
