//! A table of what a model holds.

use std::fmt;

use super::{AnyLayer, Example, Module};

/// A table of shapes and parameter counts, to be printed.
///
/// [`Network::summary`](super::Network::summary) has a row for each layer, and [`Summary::of`] one
/// for each parameter.
#[derive(Clone, Debug)]
pub struct Summary {
    rows: Vec<[String; 4]>,
    trainable: usize,
    total: usize,
    frozen: Vec<String>,
}

impl Summary {
    /// The path, role, shape and size of each parameter of any module.
    pub fn of(module: &(impl Module + ?Sized)) -> Self {
        let mut summary = Self::headed(["parameter", "role", "shape", "values"]);
        module.visit(&mut |path, param| {
            let role = format!("{:?}", param.role()).to_lowercase();
            summary.add(path, role, Example::from(param.value()).to_string(), param);
            if param.is_frozen() {
                summary.frozen.push(path.escape_debug().to_string());
            }
        });
        summary
    }

    /// A line that names the frozen parameters, if there are any.
    #[doc(hidden)]
    pub fn left_fixed(&self) -> Option<String> {
        let names = self.frozen.join(", ");
        (!names.is_empty()).then(|| format!("left fixed: {names}"))
    }

    pub(super) fn of_layers() -> Self {
        Self::headed(["layer", "kind", "output", "values"])
    }

    fn headed(titles: [&str; 4]) -> Self {
        Self { rows: vec![titles.map(String::from)], trainable: 0, total: 0, frozen: Vec::new() }
    }

    pub(super) fn add_layer(&mut self, name: &str, layer: &AnyLayer, outputs: &[Example]) {
        let shapes: Vec<_> = outputs.iter().map(Example::to_string).collect();
        self.add(name, layer.kind().to_owned(), shapes.join(" "), layer);
    }

    fn add(&mut self, name: &str, kind: String, shapes: String, module: &impl Module) {
        let mut count = 0;
        module.visit(&mut |_, param| count += param.count());
        self.total += count;
        self.trainable += module.parameter_count();
        self.rows.push([name.escape_debug().to_string(), kind, shapes, count.to_string()]);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max();
        let [a, b, c, d] = [0, 1, 2, 3].map(|column| widest(column).unwrap_or(0));
        for [name, kind, shapes, count] in &self.rows {
            writeln!(f, "{name:a$}  {kind:b$}  {shapes:c$}  {count:>d$}")?;
        }
        if let Some(line) = self.left_fixed() {
            writeln!(f, "{line}")?;
        }
        write!(f, "{} values, {} of them trainable", self.total, self.trainable)
    }
}
