//! One variable, whichever format holds it.

use std::collections::BTreeMap;
use std::ops::Range;

use tritonia_core::memory::Bytes;
use tritonia_core::{DType, Result, Tensor, ensure, internal};

use super::conventions::Packing;
use crate::formats::binary::{Encoding, Layout, check_rank};

/// The elements that are read at a time, unless more are stored together.
const PIECE: usize = 1 << 18;
const LARGEST_PIECE: usize = 1 << 24;
/// A variable may be this large, or else this many times its file, which is beyond what deflate
/// reaches. More than that was never written.
const ALWAYS_DECLARED: f64 = 1e9;
const HIGHEST_COMPRESSION: f64 = 2000.0;

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// Such as a unit.
    Text(String),
    /// With whether they were stored in double precision.
    Numbers(Vec<f64>, bool),
}

/// Attributes by their names.
pub type Attributes = BTreeMap<String, Attribute>;

/// Gives the stored bytes of a range of the first axis.
pub(super) type Fetch = Box<dyn Fn(Range<usize>) -> Result<Vec<u8>> + Send + Sync>;

/// An array in a file, which is read when asked for.
pub struct Variable {
    /// Its path, without the first slash.
    pub name: String,
    /// The name of each axis, which may be empty.
    pub axes: Vec<String>,
    /// Those that hold text or numbers.
    pub attributes: Attributes,
    /// Whether the first axis is unlimited.
    pub(super) grows: bool,
    /// How many positions of the first axis are stored together.
    pub(super) chunk: usize,
    pub(super) packing: Option<Packing>,
    pub(super) layout: Layout,
    fetch: Fetch,
}

impl Variable {
    /// One without names or attributes, in a file of `size` bytes.
    pub(super) fn new(name: &str, layout: Layout, size: u64, fetch: Fetch) -> Result<Self> {
        let (encoding, shape) = (layout.encoding, &layout.shape);
        check_rank(shape.len())?;
        let bytes = shape.iter().fold(encoding.size() as f64, |all, &n| all * n.max(1) as f64);
        ensure!(
            bytes <= ALWAYS_DECLARED.max(HIGHEST_COMPRESSION * size as f64),
            "it declares {encoding} {shape:?}, which is {} in a file of {}",
            Bytes(bytes),
            Bytes(size as f64)
        );
        let (axes, attributes) = (vec![String::new(); shape.len()], Attributes::new());
        let name = name.into();
        Ok(Self { name, axes, attributes, grows: false, chunk: 1, packing: None, layout, fetch })
    }

    /// Its shape as read: complex numbers have a last axis of 2.
    pub fn shape(&self) -> Vec<usize> {
        let parts = matches!(self.layout.encoding, Encoding::Complex(_)).then_some(2);
        self.layout.shape.iter().copied().chain(parts).collect()
    }

    /// How its elements are stored.
    pub fn encoding(&self) -> Encoding {
        self.layout.encoding
    }

    /// The type that holds its values.
    pub fn dtype(&self) -> DType {
        let stored = self.layout.encoding.dtype();
        self.packing.as_ref().and_then(|packing| packing.dtype).unwrap_or(stored)
    }

    /// The attribute of this name, if it is text and not empty.
    pub fn text(&self, attribute: &str) -> Option<&str> {
        match self.attributes.get(attribute)? {
            Attribute::Text(text) => Some(text.trim()).filter(|text| !text.is_empty()),
            Attribute::Numbers(..) => None,
        }
    }

    /// Its name, or that of one of its levels, with its unit: `u_3 [m/s]`.
    pub fn label(&self, level: Option<usize>) -> String {
        let level = level.map(|level| format!("_{level}")).unwrap_or_default();
        let unit = self.text("units").map(|unit| format!(" [{unit}]")).unwrap_or_default();
        format!("{}{level}{unit}", self.name)
    }

    /// Its name without its groups.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or(&self.name)
    }

    pub(super) fn is_coordinate(&self) -> bool {
        self.axes == [self.short_name()]
    }

    /// Whether its first axis counts time steps.
    pub(super) fn starts_with_time(&self) -> bool {
        let name = self.axes.first().map(|name| name.to_lowercase()).unwrap_or_default();
        self.grows || name == "t" || name.contains("time")
    }

    /// The length of the first axis, or 1 without any.
    pub(super) fn len(&self) -> usize {
        self.layout.shape.first().copied().unwrap_or(1)
    }

    /// `rows` in ranges that take little memory, and that cut no chunk where that can be helped.
    pub fn pieces(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let row = self.layout.shape.iter().skip(1).product::<usize>().max(1);
        let step = (PIECE / row).max(1).next_multiple_of(self.chunk.max(1));
        let step = step.min(LARGEST_PIECE / row).max(1);
        let starts = (rows.start / step * step..rows.end).step_by(step);
        starts.map(move |start| start.max(rows.start)..(start + step).min(rows.end))
    }

    /// All positions of the first axis.
    pub fn rows(&self) -> Range<usize> {
        0..self.len()
    }

    /// One of [`Variable::pieces`], unpacked and with NaN for fill values.
    pub fn piece(&self, rows: Range<usize>, dtype: DType) -> Result<Tensor> {
        let mut layout = self.layout.clone();
        layout.shape.iter_mut().take(1).for_each(|length| *length = rows.len());
        let read = || {
            let is_empty = layout.shape.contains(&0);
            let bytes = if is_empty { Vec::new() } else { (self.fetch)(rows.clone())? };
            match &self.packing {
                Some(packing) => packing.unpack(&layout, &bytes, dtype),
                None => layout.decode(&bytes, 0, Some(dtype)),
            }
        };
        read().map_err(|error| match (self.name.escape_debug(), rows.start) {
            (name, 0) => error.within(format_args!("variable `{name}`")),
            (name, row) => error.within(format_args!("variable `{name}`, from row {row} on")),
        })
    }

    /// All its values.
    pub fn values(&self, dtype: DType) -> Result<Tensor> {
        internal::filled(dtype, &self.shape(), |mut out| {
            for rows in self.pieces(self.rows()) {
                let piece = self.piece(rows, dtype)?;
                let bytes = internal::bytes(&piece)?;
                let (head, rest) = out.split_at_mut(bytes.len());
                head.copy_from_slice(bytes);
                out = rest;
            }
            Ok(())
        })
    }
}
