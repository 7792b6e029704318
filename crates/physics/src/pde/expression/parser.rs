//! Reads tokens into a tree, by recursive descent.

use std::ops::Range;

use tritonia_core::{Error, Result};

use super::functions::Function;
use super::names::{Direction, Entry, NETWORK, Names};
use super::operators::{self, OPERATORS, Reach};
use super::tokens::{Kind, Token, tokens};
use super::tree::{Node, Tree};
use crate::pde::Text;

/// What is written like a function, but does more than map values.
pub(super) const FORMS: [&str; 2] = ["if", "diff"];
const COMPARISONS: [&str; 4] = ["<", "<=", ">", ">="];
/// Brackets, signs and definitions within each other, which the stack must hold.
const DEEPEST_NESTING: usize = 64;

pub(super) struct Parser<'a> {
    text: &'a Text,
    tokens: Vec<Token<'a>>,
    position: usize,
    names: &'a mut Names,
    /// What `N` stands for.
    network: Option<Tree>,
    nesting: usize,
}

impl<'a> Parser<'a> {
    pub fn new(
        text: &'a Text,
        names: &'a mut Names,
        network: Option<Tree>,
        nesting: usize,
    ) -> Result<Self> {
        Ok(Self { text, tokens: tokens(text)?, position: 0, names, network, nesting })
    }

    pub fn whole_expression(mut self) -> Result<Tree> {
        let tree = self.expression()?;
        self.end().map(|()| tree)
    }

    pub fn whole_equation(mut self) -> Result<Tree> {
        let mut tree = self.expression()?;
        if self.take(&["="]).is_some() {
            let right = self.expression()?;
            tree = self.made(0, tree.minus(right))?;
        }
        self.end().map(|()| tree)
    }

    fn next(&self) -> &Token<'a> {
        &self.tokens[self.position]
    }

    /// Moves past the next token if it is one of these signs.
    fn take(&mut self, signs: &[&str]) -> Option<&'a str> {
        let Kind::Sign(sign) = self.next().kind else { return None };
        signs.contains(&sign).then(|| self.position += 1).map(|()| sign)
    }

    /// The bytes from token `first` to the last one taken.
    fn span_from(&self, first: usize) -> Range<usize> {
        self.tokens[first].span.start..self.tokens[self.position - 1].span.end
    }

    /// Blames what has been read since token `first` for a tree that could not be made.
    fn made(&self, first: usize, tree: Result<Tree>) -> Result<Tree> {
        tree.map_err(|error| {
            let shown = self.text.error_at(self.span_from(first), &error);
            error.reworded(shown)
        })
    }

    fn error_here(&self, message: &str) -> Error {
        self.text.error_at(self.next().span.clone(), message)
    }

    /// The error for a token that cannot follow a whole expression.
    fn unexpected(&self) -> Error {
        self.error_here(match self.next().kind {
            Kind::Sign(")") => "this bracket closes nothing",
            Kind::Sign("=") => "`=` can stand only between the two sides of an equation",
            Kind::Sign(",") => "a comma only separates arguments: the decimal mark is the point",
            _ => "an operator is missing before this: write a product as in 2*x",
        })
    }

    fn end(&self) -> Result<()> {
        if self.next().kind == Kind::End { Ok(()) } else { Err(self.unexpected()) }
    }

    fn close(&mut self, opening: usize) -> Result<()> {
        match self.take(&[")"]) {
            Some(_) => Ok(()),
            None if self.next().kind != Kind::End => Err(self.unexpected()),
            None => {
                Err(self.text.error_at(self.tokens[opening].span.clone(), "this is not closed"))
            }
        }
    }

    fn expression(&mut self) -> Result<Tree> {
        self.chain(&["or"], |parser| parser.chain(&["and"], Self::comparison))
    }

    /// Operands joined from the left by any of `signs`.
    fn chain(&mut self, signs: &[&str], operand: fn(&mut Self) -> Result<Tree>) -> Result<Tree> {
        let (first, mut tree) = (self.position, operand(self)?);
        while let Some(sign) = self.take(signs) {
            let right = operand(self)?;
            tree = self.made(first, Tree::call(sign, [tree, right]))?;
        }
        Ok(tree)
    }

    fn comparison(&mut self) -> Result<Tree> {
        let (first, left) = (self.position, self.sum()?);
        let Some(sign) = self.take(&COMPARISONS) else { return Ok(left) };
        let right = self.sum()?;
        if matches!(self.next().kind, Kind::Sign(sign) if COMPARISONS.contains(&sign)) {
            return Err(self.error_here("join comparisons with `and`, as in 0 < x and x < 1"));
        }
        self.made(first, Tree::call(sign, [left, right]))
    }

    /// One node for any number of terms, so that a long sum is not a deep tree.
    fn sum(&mut self) -> Result<Tree> {
        let (first, mut terms) = (self.position, vec![self.product()?]);
        while let Some(sign) = self.take(&["+", "-"]) {
            let term = self.product()?;
            terms.push(if sign == "-" { self.made(first, Tree::call("-", [term]))? } else { term });
        }
        if terms.len() == 1 {
            Ok(terms.remove(0))
        } else {
            self.made(first, Tree::new(Node::Sum, terms))
        }
    }

    fn product(&mut self) -> Result<Tree> {
        self.chain(&["*", "/"], Self::factor)
    }

    /// Every recursion passes through here.
    fn factor(&mut self) -> Result<Tree> {
        if self.nesting == DEEPEST_NESTING {
            return Err(self.error_here(&format!(
                "brackets and definitions are nested more than {DEEPEST_NESTING} deep"
            )));
        }
        self.nesting += 1;
        let first = self.position;
        let tree = match self.take(&["+", "-"]) {
            Some("+") => self.factor(),
            Some(_) => self.factor().and_then(|tree| self.made(first, Tree::call("-", [tree]))),
            None => self.power(),
        };
        self.nesting -= 1;
        tree
    }

    fn power(&mut self) -> Result<Tree> {
        let (first, base) = (self.position, self.operand()?);
        if self.take(&["^"]).is_none() {
            return Ok(base);
        }
        let exponent = self.factor()?;
        self.made(first, Tree::call("^", [base, exponent]))
    }

    fn operand(&mut self) -> Result<Tree> {
        let (first, kind) = (self.position, self.next().kind);
        if matches!(kind, Kind::End | Kind::Sign(_)) && kind != Kind::Sign("(") {
            return Err(self.error_here("a number, a name or a bracket is missing here"));
        }
        self.position += 1;
        match kind {
            Kind::Number(value) => Ok(Tree::number(value)),
            Kind::Name("diff") => self.derivative(first),
            Kind::Name("if") => self.call(first, Node::Choice, 3),
            Kind::Name(word) => match Function::written(word) {
                Some(function) => self.call(first, Node::Call(function), function.arguments),
                None => match OPERATORS.iter().find(|own| own.0 == word && !self.names.has(word)) {
                    Some(&operator) if self.next().kind == Kind::Sign("(") => {
                        self.operator(first, operator)
                    }
                    _ => self.name(first, word),
                },
            },
            _ => self.expression().and_then(|tree| self.close(first).map(|()| tree)),
        }
    }

    fn open(&mut self, name: usize) -> Result<()> {
        let fault = "this function needs its arguments, in brackets";
        self.take(&["("]).map(drop).ok_or_else(|| self.text.error_at(self.span_from(name), fault))
    }

    /// The bracket after token `name`, which must hold `count` expressions, or any number for 0.
    fn arguments(&mut self, name: usize, count: usize, advice: &str) -> Result<Vec<Tree>> {
        self.open(name)?;
        let mut arguments = vec![self.expression()?];
        while self.take(&[","]).is_some() {
            arguments.push(self.expression()?);
        }
        self.close(name + 1)?;
        if arguments.len() == count || count == 0 {
            return Ok(arguments);
        }
        let (plural, given) = (if count == 1 { "" } else { "s" }, arguments.len());
        let fault = format!("this takes {count} argument{plural}, not {given}{advice}");
        Err(self.text.error_at(self.span_from(name), fault))
    }

    fn call(&mut self, name: usize, node: Node, count: usize) -> Result<Tree> {
        let arguments = self.arguments(name, count, "")?;
        self.made(name, Tree::new(node, arguments))
    }

    /// `diff(f, x, ..)`.
    fn derivative(&mut self, name: usize) -> Result<Tree> {
        self.open(name)?;
        let (tree, mut directions) = (self.expression()?, Vec::new());
        while self.take(&[","]).is_some() || directions.is_empty() {
            let word = if let Kind::Name(word) = self.next().kind { word } else { "" };
            let follows_comma = self.tokens[self.position - 1].kind == Kind::Sign(",");
            let Some(direction) = self.names.direction(word).filter(|_| follows_comma) else {
                let variables = self.names.variables().join(", ");
                return Err(self.error_here(&format!(
                    "`diff` takes an expression and then some of the variables {variables}, each \
                     after a comma"
                )));
            };
            directions.push(direction);
            self.position += 1;
        }
        self.close(name + 1)?;
        directions.sort_unstable();
        self.made(name, differentiated(tree, &directions))
    }

    /// `dot(a, b)`, or with variables or a part of the boundary as in `integral(f, x, y)`.
    fn operator(
        &mut self,
        first: usize,
        (name, count, has_reach): (&str, usize, bool),
    ) -> Result<Tree> {
        let (mut axes, mut part) = (Vec::new(), None);
        let arguments = if has_reach {
            self.open(first)?;
            let of = self.expression()?;
            while self.take(&[","]).is_some() {
                let word = if let Kind::Name(word) = self.next().kind { word } else { "" };
                match self.names.direction(word).flatten() {
                    Some(axis) if part.is_none() && !axes.contains(&axis) => axes.push(axis),
                    None if !word.is_empty() && part.is_none() && axes.is_empty() => {
                        part = Some(word)
                    }
                    _ => {
                        return Err(self.error_here(&format!(
                            "`{name}` takes an expression, and then any variables once each"
                        )));
                    }
                }
                self.position += 1;
            }
            self.close(first + 1)?;
            vec![of]
        } else {
            self.arguments(first, count, "")?
        };
        let axes = if axes.is_empty() { self.names.space() } else { axes };
        let reach = Reach { axes, part, geometry: self.names.geometry.as_ref() };
        self.made(first, operators::apply(name, arguments, &reach))
    }

    /// A table at the variables or the fields that its arguments are named after.
    fn own_table(&mut self, first: usize, word: &str) -> Result<Option<Entry>> {
        let Some(Entry::Table(table, names)) = self.names.look_up(word, self.nesting)? else {
            return Ok(None);
        };
        let mut arguments = Vec::new();
        for name in &names {
            let Some(Entry::Value(tree) | Entry::Function(tree)) =
                self.names.look_up(name, self.nesting)?
            else {
                let fault = format!(
                    "the table `{word}` has the argument `{}`, which is no name here: call it, as in {word}(x)",
                    name.escape_debug()
                );
                return Err(self.text.error_at(self.span_from(first), fault));
            };
            arguments.push(tree);
        }
        self.made(first, Tree::looked_up(&table, arguments)).map(|tree| Some(Entry::Function(tree)))
    }

    fn name(&mut self, first: usize, word: &str) -> Result<Tree> {
        let is_called = self.next().kind == Kind::Sign("(");
        if is_called
            && let Some(Entry::Table(table, names)) = self.names.look_up(word, self.nesting)?
        {
            let arguments =
                self.arguments(first, names.len(), &format!(": give {}", names.join(", ")))?;
            return self.made(first, Tree::looked_up(&table, arguments));
        }
        let fault = match self.entry(first, word)? {
            Some(Entry::Function(tree)) if is_called => return self.elsewhere(first, tree),
            Some(Entry::Function(tree) | Entry::Value(tree)) => return Ok(tree),
            Some(_) => format!("`{word}` is defined in terms of itself"),
            None => self.names.unknown(word, is_called),
        };
        Err(self.text.error_at(self.span_from(first), fault))
    }

    fn entry(&mut self, first: usize, word: &str) -> Result<Option<Entry>> {
        if word == NETWORK {
            return Ok(self.network.clone().map(Entry::Function));
        }
        if let Some(entry) = self.names.look_up(word, self.nesting)? {
            return Ok(self.own_table(first, word)?.or(Some(entry)));
        }
        let Some((stem, directions)) = self.names.as_derivative(word, |stem| stem == NETWORK)
        else {
            return Ok(self.names.implied(word)?.map(Entry::Value));
        };
        Ok(match self.entry(first, stem)? {
            Some(Entry::Function(tree)) => {
                Some(Entry::Function(self.made(first, differentiated(tree, &directions))?))
            }
            other => other,
        })
    }

    /// `u(-x, t)`.
    fn elsewhere(&mut self, name: usize, tree: Tree) -> Result<Tree> {
        let variables = self.names.variables();
        let advice = format!(": give {}, or write `*` for a product", variables.join(", "));
        let place = self.arguments(name, variables.len(), &advice)?;
        self.made(name, tree.at(place))
    }
}

fn differentiated(tree: Tree, directions: &[Direction]) -> Result<Tree> {
    directions.iter().try_fold(tree, |tree, &by| Tree::new(Node::Derivative(by), vec![tree]))
}
