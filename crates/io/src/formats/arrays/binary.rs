//! Arrays of binary numbers, of any width and byte order.

use std::fmt::{self, Display};

use tritonia_core::{DType, Error, Result, Tensor, bail, checked, ensure, internal};

/// How one element is stored: its kind, and for most its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// One byte, true unless it is 0.
    Bool,
    /// A two's-complement integer.
    Signed(usize),
    /// An unsigned integer.
    Unsigned(usize),
    /// An IEEE 754 number.
    Float(usize),
    /// The upper half of an f32.
    BrainFloat,
    /// Two floats, whose size is that of both together.
    Complex(usize),
}

impl Encoding {
    pub(crate) fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Bool,
            _ if dtype.is_float() => Self::Float(dtype.size()),
            _ => Self::Signed(dtype.size()),
        }
    }

    /// The bytes of one element.
    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::BrainFloat => 2,
            Self::Signed(n) | Self::Unsigned(n) | Self::Float(n) | Self::Complex(n) => n,
        }
    }

    /// The type that holds its values without loss.
    pub(crate) fn dtype(self) -> DType {
        match self {
            Self::Bool => DType::Bool,
            Self::Signed(_) | Self::Unsigned(_) => DType::I64,
            Self::Float(..=4) | Self::BrainFloat | Self::Complex(..=8) => DType::F32,
            Self::Float(_) | Self::Complex(_) => DType::F64,
        }
    }
}

impl Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self {
            Self::Bool => return f.write_str("bool"),
            Self::Signed(_) => "i",
            Self::Unsigned(_) => "u",
            Self::Float(_) => "f",
            Self::BrainFloat => "bf",
            Self::Complex(_) => "complex",
        };
        write!(f, "{prefix}{}", 8 * self.size())
    }
}

/// What a header declares about the elements after it.
#[derive(Clone, Debug)]
pub struct Layout {
    /// How each element is stored.
    pub encoding: Encoding,
    pub(crate) big_endian: bool,
    /// Whether the first axis varies fastest.
    pub fortran_order: bool,
    /// The length of each axis.
    pub shape: Vec<usize>,
}

impl Layout {
    /// Checks that the elements fill a file of `len` bytes from `start` to its end.
    pub fn check_size(&self, start: usize, len: usize) -> Result<()> {
        let Self { encoding, shape, .. } = self;
        check_rank(shape.len())?;
        // An empty array must not hide lengths whose product overflows.
        let bound = shape.iter().try_fold(32usize, |bytes, &n| bytes.checked_mul(n.max(1)));
        ensure!(bound.is_some(), "the header declares the impossible shape {shape:?}");
        let end = start + self.count() * encoding.size();
        ensure!(
            len >= end,
            "cut short at byte {len}: {encoding} {shape:?} would end at byte {end}"
        );
        ensure!(len == end, "{encoding} {shape:?} ends at byte {end}, but {len} bytes are there");
        Ok(())
    }

    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The size of the tensor that [`Layout::decode`] gives.
    pub fn bytes_as(&self, dtype: Option<DType>) -> usize {
        let parts = if matches!(self.encoding, Encoding::Complex(_)) { 2 } else { 1 };
        self.count() * parts * dtype.unwrap_or(self.encoding.dtype()).size()
    }

    /// The row-major tensor of the elements that fill `file` from `start` on.
    pub fn decode(&self, file: &[u8], start: usize, dtype: Option<DType>) -> Result<Tensor> {
        self.check_size(start, file.len())?;
        let rank = self.shape.len();
        let mut shape = self.shape.clone();
        if self.fortran_order {
            shape.reverse();
        }
        let mut encoding = self.encoding;
        if let Encoding::Complex(size) = encoding {
            encoding = Encoding::Float(size / 2);
            shape.push(2);
        }
        let dtype = dtype.unwrap_or(encoding.dtype());
        let values = internal::filled(dtype, &shape, |out| {
            decode_into(&file[start..], encoding, self.big_endian, dtype, out)
        })?;
        if !self.fortran_order || rank < 2 {
            return Ok(values);
        }
        let axes = (0..rank).rev().chain(rank..shape.len());
        checked(|| Ok(values.permute(axes.map(|axis| axis as isize))))
    }
}

/// A tensor's values in another type, refusing any loss but a float's rounding.
pub(crate) fn convert(values: &Tensor, dtype: DType) -> Result<Tensor> {
    let (bytes, encoding) = (internal::bytes(values)?, Encoding::of(values.dtype()));
    internal::filled(dtype, &values.shape(), |out| {
        decode_into(bytes, encoding, cfg!(target_endian = "big"), dtype, out)
    })
}

fn decode_into(
    bytes: &[u8],
    encoding: Encoding,
    big_endian: bool,
    dtype: DType,
    out: &mut [u8],
) -> Result<()> {
    let is_native = big_endian == cfg!(target_endian = "big");
    if is_native && encoding == Encoding::of(dtype) && dtype != DType::Bool {
        out.copy_from_slice(bytes);
        return Ok(());
    }
    macro_rules! read {
        ($stored:ty, $widen:expr) => {{
            let read = |&element| match big_endian {
                true => <$stored>::from_be_bytes(element),
                false => <$stored>::from_le_bytes(element),
            };
            store(bytes.as_chunks().0.iter().map(read).map($widen), dtype, out)
        }};
    }
    match encoding {
        Encoding::Bool => read!(u8, |byte| i64::from(byte != 0)),
        Encoding::Signed(1) => read!(i8, i64::from),
        Encoding::Signed(2) => read!(i16, i64::from),
        Encoding::Signed(4) => read!(i32, i64::from),
        Encoding::Signed(8) => read!(i64, i64::from),
        Encoding::Unsigned(1) => read!(u8, i64::from),
        Encoding::Unsigned(2) => read!(u16, i64::from),
        Encoding::Unsigned(4) => read!(u32, i64::from),
        Encoding::Unsigned(8) => read!(u64, u64::from),
        Encoding::Float(2) => read!(u16, |bits| half::f16::from_bits(bits).to_f64()),
        Encoding::BrainFloat => read!(u16, |bits| half::bf16::from_bits(bits).to_f64()),
        Encoding::Float(4) => read!(f32, f64::from),
        Encoding::Float(8) => read!(f64, f64::from),
        _ => bail!("{encoding} differs from machine to machine: save the array as float64"),
    }
}

fn store<N: Number>(values: impl Iterator<Item = N>, dtype: DType, out: &mut [u8]) -> Result<()> {
    fn each<N: Number, T: bytemuck::Pod>(
        values: impl Iterator<Item = N>,
        out: &mut [u8],
        convert: impl Fn(N) -> Option<T>,
    ) -> Result<(), (usize, N)> {
        for (position, (value, slot)) in values.zip(bytemuck::cast_slice_mut(out)).enumerate() {
            *slot = convert(value).ok_or((position, value))?;
        }
        Ok(())
    }
    let outcome = match dtype {
        DType::F32 => each(values, out, N::single),
        DType::F64 => each(values, out, |value| Some(value.double())),
        DType::Bool => each(values, out, N::flag),
        _ => each(values, out, N::whole),
    };
    outcome.map_err(|(position, value)| {
        Error::new(format_args!("element {position} is {value:?}, which {dtype} cannot hold"))
    })
}

/// A number read from a file, with the conversions that keep its value.
pub(crate) trait Number: Copy + fmt::Debug {
    fn double(self) -> f64;

    fn whole(self) -> Option<i64>;

    fn single(self) -> Option<f32> {
        let single = self.double() as f32;
        (single.is_finite() || !self.double().is_finite()).then_some(single)
    }

    fn flag(self) -> Option<u8> {
        self.whole().filter(|whole| (0..=1).contains(whole)).map(|whole| whole as u8)
    }

    /// Whether `dtype` can hold it.
    fn fits(self, dtype: DType) -> bool {
        match dtype {
            DType::F32 => self.single().is_some(),
            DType::F64 => true,
            DType::Bool => self.flag().is_some(),
            _ => self.whole().is_some(),
        }
    }
}

impl Number for f64 {
    fn double(self) -> f64 {
        self
    }

    fn whole(self) -> Option<i64> {
        // From 2^53 on, a float no longer tells which whole number was meant.
        (self.abs() < (1u64 << 53) as f64 && self as i64 as f64 == self).then_some(self as i64)
    }
}

impl Number for i64 {
    fn double(self) -> f64 {
        self as f64
    }

    fn whole(self) -> Option<i64> {
        Some(self)
    }
}

impl Number for u64 {
    fn double(self) -> f64 {
        self as f64
    }

    fn whole(self) -> Option<i64> {
        self.try_into().ok()
    }
}

/// The highest rank, as in NumPy. It needs a limit since some shape rules are quadratic in the
/// rank.
pub(crate) const MOST_AXES: usize = 64;

/// Refuses a tensor from a file that has too many axes.
pub fn check_rank(rank: usize) -> Result<()> {
    ensure!(rank <= MOST_AXES, "a tensor may have {MOST_AXES} axes, not {rank}");
    Ok(())
}
