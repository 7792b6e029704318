//! The names that expressions may use.

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::sync::Arc;

use tritonia_core::Result;
use tritonia_io::spelling::closest;

use super::functions::FUNCTIONS;
use super::operators::{Geometry, OPERATORS};
use super::parser::{FORMS, Parser};
use super::table::{Pieces, Table};
use super::tokens::name_length;
use super::tree::{Node, Payload, Tree};
use crate::pde::Text;

/// What a field's form calls its output of the network.
pub(in crate::pde) const NETWORK: &str = "N";
const NORMAL: &str = "n";
const IMAGINARY: &str = "i";
/// The names of a variable that `grad` and its like leave out.
const TIMES: [&str; 2] = ["t", "time"];
/// Each variable is a tensor of its own in the graph.
const MOST_VARIABLES: usize = 256;

#[derive(Clone, Debug)]
pub(in crate::pde) struct Names {
    variables: Vec<String>,
    entries: BTreeMap<String, Entry>,
    pub geometry: Option<Arc<dyn Geometry>>,
}

/// What `N` stands for in the form of a field, and which part of a complex form the field is.
#[derive(Clone, Debug)]
pub(in crate::pde) struct Output {
    pub network: Tree,
    pub part: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Entry {
    /// A variable or a constant.
    Value(Tree),
    /// A field or a definition, which has derivatives and values at other points.
    Function(Tree),
    /// One that has not been needed yet, and what `N` stands for in it.
    Unread(Text, Option<Output>),
    /// With the names of its arguments.
    Table(Arc<Payload>, Vec<String>),
    BeingRead,
}

/// A variable, or else the normal.
pub(super) type Direction = Option<usize>;

impl Names {
    pub fn new<'a>(variables: impl IntoIterator<Item = &'a Text>) -> Result<Self> {
        let pi = ["pi", "\u{3c0}"].map(|name| (name.into(), Entry::Value(Tree::number(PI))));
        let mut names = Self { variables: Vec::new(), entries: pi.into(), geometry: None };
        for name in variables {
            if names.variables.len() == MOST_VARIABLES {
                return Err(
                    name.error(format_args!("a problem may have {MOST_VARIABLES} variables"))
                );
            }
            names.add_value(name, Tree::leaf(Node::Variable(names.variables.len())))?;
            names.variables.push(name.as_str().into());
        }
        Ok(names)
    }

    pub fn add_value(&mut self, name: &Text, value: Tree) -> Result<()> {
        self.add(name, Entry::Value(value))
    }

    pub fn add_function(&mut self, name: &Text, value: Tree) -> Result<()> {
        self.add(name, Entry::Function(value))
    }

    /// It is read when first needed, so definitions may come in any order.
    pub fn define(&mut self, name: &Text, text: &Text, output: Option<Output>) -> Result<()> {
        self.add(name, Entry::Unread(text.clone(), output))
    }

    pub fn add_table(&mut self, name: &Text, table: &Table) -> Result<()> {
        let pieces = Pieces::new(name.as_str(), table).map_err(|error| name.locate(error))?;
        let arguments = table.arguments.iter().map(|own| own.0.clone()).collect();
        self.add(name, Entry::Table(Payload::Table(pieces).into(), arguments))
    }

    /// The variables of space: all but time, unless that is the only one.
    pub(super) fn space(&self) -> Vec<usize> {
        let is_space =
            |&n: &usize| self.variables.len() == 1 || !TIMES.contains(&self.variables[n].as_str());
        (0..self.variables.len()).filter(is_space).collect()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// The imaginary unit or the normal, unless the user's own name hides it.
    pub(super) fn implied(&self, word: &str) -> Result<Option<Tree>> {
        let normal = |n| Tree::leaf(Node::Given(n));
        match word {
            IMAGINARY => Tree::complex([0.0, 1.0].map(Tree::number)).map(Some),
            NORMAL if !self.variables.is_empty() => {
                Tree::vector(self.space().into_iter().map(normal).collect()).map(Some)
            }
            _ => Ok(self.as_normal(word).map(normal)),
        }
    }

    fn add(&mut self, name: &Text, entry: Entry) -> Result<()> {
        let word = name.as_str();
        let fault = if word.is_empty() || name_length(word) != word.len() {
            "is not a name, which is a letter and then letters, digits and `_`"
        } else if Self::built_in().chain(["and", "or"]).any(|taken| taken == word) {
            "is the name of a function"
        } else if word == NETWORK {
            "stands for the network: choose another name"
        } else if self.entries.contains_key(word) {
            "has a meaning already"
        } else {
            self.entries.insert(word.into(), entry);
            return Ok(());
        };
        Err(name.error(format_args!("`{name}` {fault}")))
    }

    /// The value of a name that has been added. It must not also read as a derivative.
    pub fn meaning(&mut self, name: &Text) -> Result<Tree> {
        if let Some((stem, _)) = self.as_derivative(name.as_str(), |_| false) {
            let fault = format!("`{name}` reads as a derivative of `{stem}`: choose another name");
            return Err(name.error(fault));
        }
        self.expression(name)
    }

    pub fn expression(&mut self, text: &Text) -> Result<Tree> {
        Parser::new(text, self, None, 0)?.whole_expression()
    }

    /// The left side minus the right, which is zero if it is left out.
    pub fn equation(&mut self, text: &Text) -> Result<Tree> {
        Parser::new(text, self, None, 0)?.whole_equation()
    }

    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// What a name stands for. `nesting` is that of the expression which asks.
    pub(super) fn look_up(&mut self, name: &str, nesting: usize) -> Result<Option<Entry>> {
        if let Some(Entry::Unread(text, output)) = self.entries.get(name).cloned() {
            self.entries.insert(name.into(), Entry::BeingRead);
            let (network, part) = output.map(|own| (own.network, own.part)).unzip();
            let mut tree = Parser::new(&text, self, network, nesting)?.whole_expression()?;
            if let (Some(part), None) = (part.flatten(), tree.components()) {
                tree = tree.pair()[part].clone();
            }
            self.entries.insert(name.into(), Entry::Function(tree));
        }
        Ok(self.entries.get(name).cloned())
    }

    /// Splits `u_xt` into `u` and its directions. The stem is a function, or passes `also`.
    pub(super) fn as_derivative<'w>(
        &self,
        word: &'w str,
        also: impl Fn(&str) -> bool,
    ) -> Option<(&'w str, Vec<Direction>)> {
        subscripted(word)
            .filter(|(stem, _)| self.is_function(stem) || also(stem))
            .find_map(|(stem, subscript)| Some((stem, self.directions(subscript)?)))
    }

    /// The variable of `n_x` or `normal_x`.
    fn as_normal(&self, word: &str) -> Option<usize> {
        let (_, variable) =
            word.split_once('_').filter(|(stem, _)| [NORMAL, "normal"].contains(stem))?;
        self.variables.iter().position(|name| name == variable)
    }

    /// A variable's name, or `n` for the normal.
    pub(super) fn direction(&self, word: &str) -> Option<Direction> {
        let variable = self.variables.iter().position(|name| name == word);
        (variable.is_some() || word == NORMAL).then_some(variable)
    }

    /// Takes the longest name each time, so that `theta` is not read as `t` and a rest.
    fn directions(&self, mut subscript: &str) -> Option<Vec<Direction>> {
        let mut directions = Vec::new();
        while !subscript.is_empty() || directions.is_empty() {
            let names = self.variables.iter().map(String::as_str).chain([NORMAL]);
            let name = names.filter(|name| subscript.starts_with(name)).max_by_key(|n| n.len())?;
            directions.push(self.direction(name)?);
            subscript = subscript[name.len()..].trim_start_matches('_');
        }
        // Derivatives that start alike share their first steps.
        directions.sort_unstable();
        Some(directions)
    }

    fn is_function(&self, name: &str) -> bool {
        self.entries.get(name).is_some_and(|entry| !matches!(entry, Entry::Value(_)))
    }

    fn built_in<'a>() -> impl Iterator<Item = &'a str> {
        FUNCTIONS.iter().map(|function| function.name).chain(FORMS)
    }

    /// Why `word` means nothing, and what may have been meant.
    pub(super) fn unknown(&self, word: &str, is_called: bool) -> String {
        let variables = self.variables.join(", ");
        if word == NETWORK {
            return format!("`{word}`, the network, can be used only in the form of a field");
        }
        if let Some((stem, subscript)) = subscripted(word).find(|(stem, _)| self.is_function(stem))
        {
            return format!(
                "`{word}` is not a derivative of `{stem}`, since `{subscript}` is not made of the \
                 variables {variables}"
            );
        }
        if let Some(stem) = word.strip_prefix(['d', 'D']).filter(|stem| self.is_function(stem)) {
            let variable = self.variables.first().map_or(NORMAL, String::as_str);
            return format!(
                "unknown name `{word}`: write a derivative as in `{stem}_{variable}`, or `{stem}_{NORMAL}` along the normal"
            );
        }
        let own: Vec<_> = self.entries.keys().map(String::as_str).collect();
        let functions: Vec<_> = Self::built_in().chain(OPERATORS.map(|own| own.0)).collect();
        let candidates = if is_called { [&functions[..], &own].concat() } else { own.clone() };
        let alike = candidates.iter().copied().find(|name| name.eq_ignore_ascii_case(word));
        let guess = (self.misspelt_derivative(word))
            .or_else(|| alike.or_else(|| closest(word, &candidates)).map(Into::into));
        let kind = if is_called { "function" } else { "name" };
        match guess {
            _ if word == "e" => "unknown name `e`: write exp(x) for its powers".into(),
            // Any letter is one edit away from any other.
            Some(guess) if alike.is_some() || word.chars().count() > 1 => {
                format!("unknown {kind} `{word}`: did you mean `{guess}`?")
            }
            _ => {
                let known = if is_called { functions } else { own };
                let known: Vec<_> = known.into_iter().filter(|name| *name != "\u{3c0}").collect();
                format!("unknown {kind} `{word}`: the {kind}s are {}", known.join(", "))
            }
        }
    }

    /// `u_xx` for `uxx`, `U_xx` or `v_xx`.
    fn misspelt_derivative(&self, word: &str) -> Option<String> {
        let functions = self.entries.keys().map(String::as_str).filter(|n| self.is_function(n));
        let functions: Vec<_> = functions.collect();
        let is_subscript = |subscript: &&str| self.directions(subscript).is_some();
        let (stem, subscript) = match word.rsplit_once('_').filter(|(_, rest)| is_subscript(rest)) {
            Some((stem, subscript)) => {
                let alike = functions.iter().copied().find(|name| name.eq_ignore_ascii_case(stem));
                (alike.or_else(|| closest(stem, &functions))?, subscript)
            }
            None => (functions.iter())
                .find_map(|&stem| Some((stem, word.strip_prefix(stem).filter(is_subscript)?)))?,
        };
        Some(format!("{stem}_{subscript}"))
    }
}

/// Each way to cut a word at a `_`, with the longest stem first.
fn subscripted(word: &str) -> impl Iterator<Item = (&str, &str)> {
    word.rmatch_indices('_').map(|(at, _)| (&word[..at], &word[at + 1..]))
}
