//! A problem as its user states it. A solver checks it.

use tritonia_core::{Result, Tensor};

use super::domain::Variable;
use super::expression::{Names, Tree};
use super::{Cloud, Condition, Shape, Table, Text};

/// Differential equations for fields on a domain, with their conditions.
///
/// Expressions are text, such as `u_t + u*u_x = nu*u_xx`: `docs/pdes.md` has the language. The
/// domain is the box of the variables' ranges, unless shapes or a cloud say more.
#[doc(alias = "PINN")]
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Problem {
    pub(super) variables: Vec<Variable>,
    pub(super) constants: Vec<(Text, f64)>,
    pub(super) unknowns: Vec<Unknown>,
    pub(super) definitions: Vec<(Text, Text)>,
    pub(super) tables: Vec<(Text, Table)>,
    /// A complex field is two.
    pub(super) fields: Vec<Field>,
    pub(super) shapes: Vec<(Shape, bool)>,
    pub(super) cloud: Option<Cloud>,
    /// Each with its weight.
    pub(super) equations: Vec<(Text, f64)>,
    pub(super) conditions: Vec<Condition>,
}

impl Problem {
    /// A problem with nothing in it yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a variable. Points have their columns in the order of these calls.
    pub fn variable(mut self, name: impl Into<Text>, low: f64, high: f64) -> Self {
        self.variables.push(Variable { name: name.into(), low, high, is_periodic: false });
        self
    }

    /// Adds a variable in which the network repeats after its range, with all its derivatives.
    pub fn periodic_variable(mut self, name: impl Into<Text>, low: f64, high: f64) -> Self {
        self.variables.push(Variable { name: name.into(), low, high, is_periodic: true });
        self
    }

    /// Names a number.
    pub fn constant(mut self, name: impl Into<Text>, value: f64) -> Self {
        self.constants.push((name.into(), value));
        self
    }

    /// Adds a constant that is learned along with the fields.
    pub fn unknown(mut self, unknown: Unknown) -> Self {
        self.unknowns.push(unknown);
        self
    }

    /// Names an expression, which then has derivatives as a field does.
    pub fn define(mut self, name: impl Into<Text>, expression: impl Into<Text>) -> Self {
        self.definitions.push((name.into(), expression.into()));
        self
    }

    /// Names a function that a table gives.
    pub fn table(mut self, name: impl Into<Text>, table: Table) -> Self {
        self.tables.push((name.into(), table));
        self
    }

    /// Adds a field: a name, or a [`Field`]. The solution has its columns in the order of these calls.
    pub fn field(mut self, field: impl Into<Field>) -> Self {
        let field = field.into();
        if field.part.is_none() {
            self.fields.push(field);
            return self;
        }
        let named = |text: String| field.name.reworded(text);
        for (part, suffix) in ["re", "im"].into_iter().enumerate() {
            let name = named(format!("{}_{suffix}", field.name.as_str()));
            let offset = if part == 0 { field.offset } else { 0.0 };
            self.fields.push(Field { name, part: Some(part), offset, ..field.clone() });
        }
        let parts = named(format!("complex({0}_re, {0}_im)", field.name.as_str()));
        self.define(field.name, parts)
    }

    /// Adds a shape to the domain, which starts empty if this comes before any [`Problem::without`].
    pub fn with(mut self, shape: Shape) -> Self {
        self.shapes.push((shape, true));
        self
    }

    /// Cuts a shape out of the domain so far.
    pub fn without(mut self, shape: Shape) -> Self {
        self.shapes.push((shape, false));
        self
    }

    /// Gives the domain as points instead.
    pub fn cloud(self, cloud: Cloud) -> Self {
        Self { cloud: Some(cloud), ..self }
    }

    /// Adds an equation that holds throughout the domain. Without `=`, its right side is 0.
    pub fn equation(self, equation: impl Into<Text>) -> Self {
        self.weighted_equation(equation, 1.0)
    }

    /// The same, with a factor on its part of the loss.
    pub fn weighted_equation(mut self, equation: impl Into<Text>, weight: f64) -> Self {
        self.equations.push((equation.into(), weight));
        self
    }

    /// Adds a condition, or measurements.
    pub fn condition(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    /// The value of an expression in the constants so far, such as `2*pi*radius`.
    pub fn number(&self, expression: impl Into<Text>) -> Result<f64> {
        let (text, mut names) = (expression.into(), Names::new([])?);
        self.add_constants(&mut names)?;
        let value = names.expression(&text)?.as_number().filter(|value| value.is_finite());
        value.ok_or_else(|| text.error_about("this is not a finite number"))
    }

    pub(super) fn add_constants(&self, names: &mut Names) -> Result<()> {
        self.constants.iter().try_for_each(|(name, value)| match value.is_finite() {
            true => names.add_value(name, Tree::number(*value)),
            false => Err(name.error(format_args!("`{name}` must be finite, not {value}"))),
        })
    }
}

/// A function to be found. It is `N`, its output of the network, unless it is given a form.
#[derive(Clone, Debug)]
#[must_use]
pub struct Field {
    pub(super) name: Text,
    pub(super) form: Option<Text>,
    pub(super) offset: f64,
    pub(super) scale: f64,
    /// Whether the user has given either.
    pub(super) is_scaled: bool,
    /// Which part of a complex field it is.
    pub(super) part: Option<usize>,
    /// Those that it depends on, if not all.
    pub(super) variables: Option<Vec<Text>>,
}

impl Field {
    /// A field of all the variables.
    pub fn new(name: impl Into<Text>) -> Self {
        Self {
            name: name.into(),
            form: None,
            offset: 0.0,
            scale: 1.0,
            is_scaled: false,
            part: None,
            variables: None,
        }
    }

    tritonia_core::setters! {
        /// Writes the field as an expression of `N`, so that conditions hold for any network:
        /// `x*(1 - x)*N` is 0 at both ends.
        #[doc(alias = "ansatz", alias = "hard_constraint")]
        pub fn form(form: impl Into<Text>) { form: Some(form.into()) }
        /// Makes it complex. The solution then has the columns `name_re` and `name_im`.
        pub fn complex(is_complex: bool) { part: is_complex.then_some(0) }
        /// Makes it a function of only these variables.
        pub fn of(variables: impl IntoIterator<Item: Into<Text>>) {
            variables: Some(variables.into_iter().map(Into::into).collect())
        }
        /// About how much `N` varies, in its own units.
        pub fn scale(scale: f64) { scale, is_scaled: true }
        /// A typical value of `N`, such as 300 for a temperature in kelvin.
        pub fn offset(offset: f64) { offset, is_scaled: true }
    }
}

impl<T: Into<Text>> From<T> for Field {
    fn from(name: T) -> Self {
        Self::new(name)
    }
}

/// A constant to be learned. It moves in units of its first guess, or of 1 if that is 0.
#[doc(alias = "inverse_problem")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Unknown {
    pub(super) name: Text,
    pub(super) guess: f64,
    pub(super) is_positive: bool,
}

impl Unknown {
    /// An unknown that starts at `guess`.
    pub fn new(name: impl Into<Text>, guess: f64) -> Self {
        Self { name: name.into(), guess, is_positive: false }
    }

    /// Learns its logarithm, so that it stays positive and can cross orders of magnitude.
    pub fn positive(self, is_positive: bool) -> Self {
        Self { is_positive, ..self }
    }

    /// Its value after this `change`, which is 0 at the guess.
    pub(super) fn value(&self, change: &Tensor) -> Tensor {
        match self.guess {
            guess if self.is_positive => change.exp() * guess,
            0.0 => change.clone(),
            guess => (change + 1.0) * guess,
        }
    }
}
