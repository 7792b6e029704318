//! Writes the body of a function in StableHLO, as MLIR's generic text. It knows nothing of our graphs.

mod arithmetic;
mod control;
mod order;
mod structure;

use std::cell::{OnceCell, RefCell};
use std::fmt::{self, Display, Write};

pub use control::Combiner;
use order::Form;
use tritonia_ir::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Bool,
    I32,
    I64,
    F32,
    F64,
    ComplexF32,
    ComplexF64,
}

impl From<DType> for Element {
    fn from(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Bool,
            DType::I64 => Self::I64,
            DType::F32 => Self::F32,
            _ => Self::F64,
        }
    }
}

impl Element {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type(pub Element, pub Vec<usize>);

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor<")?;
        self.1.iter().try_for_each(|length| write!(f, "{length}x"))?;
        let names = ["i1", "i32", "i64", "f32", "f64", "complex<f32>", "complex<f64>"];
        write!(f, "{}>", names[self.0 as usize])
    }
}

#[derive(Default)]
pub struct Builder {
    text: RefCell<String>,
    values: RefCell<Vec<(Type, Form)>>,
    /// The text of what all regions may use.
    prelude: RefCell<String>,
    /// In f32 and in f64.
    hidden_zeros: [OnceCell<usize>; 2],
}

/// A value of the function.
#[derive(Clone, Copy)]
pub struct Array<'b> {
    pub builder: &'b Builder,
    pub id: usize,
}

impl Display for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%v{}", self.id)
    }
}

/// With commas between them.
pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// As an attribute.
pub fn integers(items: impl IntoIterator<Item: Display>) -> String {
    match list(items) {
        items if items.is_empty() => "array<i64>".into(),
        items => format!("array<i64: {items}>"),
    }
}

impl Builder {
    /// A value that no operation gives, such as an argument.
    pub fn declare(&self, ty: Type) -> Array<'_> {
        self.value(ty, Form::Plain)
    }

    fn value(&self, ty: Type, form: Form) -> Array<'_> {
        let mut values = self.values.borrow_mut();
        values.push((ty, form));
        Array { builder: self, id: values.len() - 1 }
    }

    /// What has been written so far, which leaves nothing.
    pub fn take_text(&self) -> String {
        self.prelude.take() + &self.text.take()
    }

    /// `name` is StableHLO's, unless it has a dialect of its own.
    pub fn operation<'b>(
        &'b self,
        (name, attributes): (&str, &str),
        operands: &[Array<'b>],
        regions: &[String],
        results: Vec<Type>,
    ) -> Vec<Array<'b>> {
        let signature =
            format!("({}) -> ({})", list(operands.iter().map(Array::ty)), list(&results));
        let form = Form::of(name, operands);
        let results = Vec::from_iter(results.into_iter().map(|ty| self.value(ty, form)));
        let names = if results.is_empty() { String::new() } else { list(&results) + " = " };
        let regions =
            if regions.is_empty() { String::new() } else { format!(" ({})", list(regions)) };
        let dialect = if name.contains('.') { "" } else { "stablehlo." };
        let attributes =
            if attributes.is_empty() { String::new() } else { format!(" {{{attributes}}}") };
        let (text, operands) = (&mut *self.text.borrow_mut(), list(operands));
        let _ = writeln!(
            text,
            "{names}\"{dialect}{name}\"({operands}){regions}{attributes} : {signature}"
        );
        results
    }

    /// One with one result and no regions.
    pub fn apply<'b>(
        &'b self,
        op: (&str, &str),
        operands: &[Array<'b>],
        result: Type,
    ) -> Array<'b> {
        self.operation(op, operands, &[], vec![result])[0]
    }

    /// The text of a region whose arguments have these types.
    pub fn region<'b>(
        &'b self,
        types: impl IntoIterator<Item = Type>,
        body: impl FnOnce(&[Array<'b>]) -> Vec<Array<'b>>,
    ) -> String {
        let (outer, arguments) =
            (self.text.take(), Vec::from_iter(types.into_iter().map(|ty| self.declare(ty))));
        self.operation(("return", ""), &body(&arguments), &[], Vec::new());
        let arguments = list(arguments.iter().map(|own| format!("{own}: {}", own.ty())));
        format!("{{\n^bb0({arguments}):\n{}}}", self.text.replace(outer))
    }

    fn constant(&self, value: impl Display, ty: Type) -> Array<'_> {
        self.apply(("constant", &format!("value = dense<{value}> : {ty}")), &[], ty)
    }

    /// Infinity stands for an integer's extreme.
    pub fn number(&self, value: f64, element: Element) -> Array<'_> {
        let text = match element {
            Element::Bool => (value > 0.0).to_string(),
            Element::I32 => (value as i32).to_string(),
            Element::I64 => (value as i64).to_string(),
            Element::F32 => format!("0x{:08X}", (value as f32).to_bits()),
            _ => format!("0x{:016X}", value.to_bits()),
        };
        self.constant(text, Type(element, Vec::new()))
    }

    pub fn integer(&self, value: i64) -> Array<'_> {
        self.constant(value, Type(Element::I64, Vec::new()))
    }

    pub fn full(&self, value: f64, Type(element, shape): &Type) -> Array<'_> {
        self.number(value, *element).broadcast(shape)
    }

    /// An array with these row-major elements, as the host holds them.
    pub fn dense(&self, bytes: &[u8], ty: Type) -> Array<'_> {
        if bytes.is_empty() {
            return self.full(0.0, &ty);
        }
        // How MLIR packs bools into bytes depends on its version.
        if ty.0 == Element::Bool {
            let flags = format!("[{}]", list(bytes.iter().map(|&byte| byte != 0)));
            return self.constant(flags, Type(ty.0, vec![bytes.len()])).reshape(&ty.1);
        }
        let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let digits =
            String::from_iter(digits.map(|digit| char::from(b"0123456789ABCDEF"[digit as usize])));
        self.constant(format_args!("\"0x{digits}\""), ty)
    }

    pub fn indices(&self, values: impl IntoIterator<Item = usize>) -> Array<'_> {
        let values = Vec::from_iter(values.into_iter().map(|value| value as i64));
        self.dense(bytemuck::cast_slice(&values), Type(Element::I64, vec![values.len()]))
    }

    pub fn reals(&self, values: impl IntoIterator<Item = f64>, element: Element) -> Array<'_> {
        let values = Vec::from_iter(values);
        self.dense(bytemuck::cast_slice(&values), Type(Element::F64, vec![values.len()]))
            .cast(element)
    }

    /// Each element's position along `axis`.
    pub fn iota(&self, shape: &[usize], axis: usize) -> Array<'_> {
        let attribute = format!("iota_dimension = {axis} : i64");
        self.apply(("iota", &attribute), &[], Type(Element::I64, shape.to_vec()))
    }
}

impl<'b> Array<'b> {
    pub fn ty(&self) -> Type {
        self.builder.values.borrow()[self.id].0.clone()
    }

    fn form(self) -> Form {
        self.builder.values.borrow()[self.id].1
    }

    pub fn element(self) -> Element {
        self.ty().0
    }

    pub fn shape(self) -> Vec<usize> {
        self.ty().1
    }

    pub fn rank(self) -> usize {
        self.shape().len()
    }

    pub fn length(self, axis: usize) -> usize {
        self.shape()[axis]
    }

    /// Its shape with another `length` along `axis`.
    pub fn shape_with(self, axis: usize, length: usize) -> Vec<usize> {
        let mut shape = self.shape();
        shape[axis] = length;
        shape
    }

    /// An array like this one, with `value` everywhere.
    pub fn filled(self, value: f64) -> Self {
        self.builder.full(value, &self.ty())
    }

    /// Each element's position along `axis`.
    pub fn positions(self, axis: usize) -> Self {
        self.builder.iota(&self.shape(), axis)
    }
}
