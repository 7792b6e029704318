//! HDF5, and the two formats that are kept in it: NetCDF-4 and MATLAB 7.3.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use hdf5_reader::error::Error as Fault;
use hdf5_reader::group::Group;
use hdf5_reader::storage::DynStorage;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, FilterRegistry, H5Type, Hdf5File, OpenOptions, SliceInfo,
    SliceInfoElem, reference,
};
use tritonia_core::{DType, Error, Result, bail, ensure, memory};

use super::{Attribute, Attributes, Contents, Variable, lzf};
use crate::formats::binary::{Encoding, Layout};
use crate::invalid;

const CHUNK_CACHE_BYTES: usize = 8 << 20;
/// How NetCDF-4 marks a dataset that only stands for an axis, and one named as an axis that it is not.
const BARE_AXIS: &str = "This is a netCDF dimension but not a netCDF variable";
const RENAMED: &str = "_nc4_non_coord_";

/// Filters that need a plug-in, by their registered numbers.
const PLUG_INS: &[(&str, &str)] = &[
    ("307", "bzip2"),
    ("32001", "Blosc"),
    ("32008", "bitshuffle"),
    ("32013", "ZFP"),
    ("32015", "Zstandard"),
    ("32017", "SZ"),
    ("32026", "Blosc2"),
];

struct Member {
    path: String,
    dataset: Dataset,
    attributes: Attributes,
    /// Where the datasets lie that stand for its axes.
    scales: Vec<Option<u64>>,
}

/// The name of the format, and the variables.
pub(super) fn contents(storage: DynStorage) -> Result<(&'static str, Contents)> {
    let size = storage.len();
    let is_matlab = storage.read_range(0, 6).is_ok_and(|start| start.as_ref() == b"MATLAB");
    let damaged = |cause| {
        explained(cause).within(format_args!("the file is damaged, or cut short at byte {size}"))
    };
    let file = Hdf5File::from_storage_with_options(storage, options()?).map_err(damaged)?;
    let end = file.superblock().eof_address;
    ensure!(end <= size, "cut short at byte {size}: the file would end at byte {end}");
    let root = file.root_group().map_err(damaged)?;
    let members = members(&root).map_err(damaged)?;
    let is_netcdf = root.attribute("_NCProperties").is_ok()
        || members
            .iter()
            .any(|own| own.attributes.contains_key("_Netcdf4Dimid") || own.is_bare_axis());

    let names: BTreeMap<_, _> = members
        .iter()
        .map(|own| (own.dataset.address(), own.dataset.name().trim_start_matches('/').to_owned()))
        .collect();
    // NetCDF's variables share the length of an unlimited axis, though each is stored with its own.
    let mut lengths = BTreeMap::new();
    for own in members.iter().filter(|own| is_netcdf && !own.is_bare_axis()) {
        for (scale, &length) in own.scales.iter().zip(own.dataset.shape()) {
            lengths.extend(scale.map(|at| (at, length.max(*lengths.get(&at).unwrap_or(&0)))));
        }
    }
    let entry = |mut own: Member| {
        let (path, scales) = (own.path.replace(RENAMED, ""), std::mem::take(&mut own.scales));
        let full = |(&length, scale): (&u64, &Option<u64>)| {
            scale.and_then(|at| lengths.get(&at).copied()).unwrap_or(length)
        };
        let shape: Vec<_> = own.dataset.shape().iter().zip(&scales).map(full).collect();
        let variable = own.variable(&path, &shape, is_matlab, size).map(|mut variable| {
            for (axis, scale) in variable.axes.iter_mut().zip(&scales) {
                *axis = scale.and_then(|at| names.get(&at).cloned()).unwrap_or_default();
            }
            if is_netcdf {
                variable.follow_conventions();
            }
            Arc::new(variable)
        });
        (path, variable)
    };
    let is_listed = |own: &Member| !(own.is_bare_axis() || is_matlab && own.path.starts_with('#'));
    let contents = members.into_iter().filter(is_listed).map(entry).collect();
    Ok((
        if is_matlab {
            "matlab"
        } else if is_netcdf {
            "netcdf"
        } else {
            "hdf5"
        },
        contents,
    ))
}

fn options() -> Result<OpenOptions> {
    let mut filters = FilterRegistry::new();
    let damaged = || Fault::DecompressionError("a chunk is not valid LZF".into());
    filters
        .register(lzf::FILTER, Box::new(move |_, bytes, _| lzf::unpack(bytes).ok_or_else(damaged)));
    let share = (memory::limit()? / 4.0) as usize;
    let options = OpenOptions::default().with_filter_registry(filters);
    Ok(options
        .with_chunk_cache_bytes(CHUNK_CACHE_BYTES)
        .with_max_chunk_bytes(share)
        .with_max_read_bytes(share))
}

/// The datasets of all groups. Links may lead to a group twice, or in a circle.
fn members(root: &Group) -> Result<Vec<Member>, Fault> {
    let (mut members, mut seen) = (Vec::new(), BTreeSet::from([root.address()]));
    let mut pending = vec![(String::new(), root.clone())];
    while let Some((path, group)) = pending.pop() {
        let (groups, datasets) = group.members()?;
        members.extend(datasets.into_iter().map(|own| Member::new(&path, own, &group)));
        let unseen = groups.into_iter().rev().filter(|own| seen.insert(own.address()));
        pending.extend(unseen.map(|own| (format!("{path}{}/", own.name()), own)));
    }
    Ok(members)
}

impl Member {
    fn new(group_path: &str, dataset: Dataset, group: &Group) -> Self {
        let (mut attributes, mut scales) = (Attributes::new(), vec![None; dataset.ndim()]);
        for own in dataset.attributes() {
            if own.name == "DIMENSION_LIST" {
                let lists = own.raw_data.chunks(dataset.vlen_reference_size());
                for (scale, list) in scales.iter_mut().zip(lists) {
                    let size = group.offset_size();
                    let list = group.resolve_vlen_reference_bytes(list, size.into()).ok();
                    *scale =
                        list.and_then(|own| reference::resolve_object_reference(&own, size).ok());
                }
            }
            attributes.extend(attribute(&own).map(|value| (own.name, value)));
        }
        if attributes.get("CLASS") == Some(&Attribute::Text("DIMENSION_SCALE".into())) {
            scales.iter_mut().take(1).for_each(|scale| *scale = Some(dataset.address()));
        }
        Self { path: format!("{group_path}{}", dataset.name()), dataset, attributes, scales }
    }

    fn is_bare_axis(&self) -> bool {
        matches!(self.attributes.get("NAME"), Some(Attribute::Text(own)) if own.starts_with(BARE_AXIS))
    }

    fn variable(self, name: &str, shape: &[u64], is_matlab: bool, size: u64) -> Result<Variable> {
        let (mut encoding, big_endian) = encoding(self.dataset.dtype())?;
        if let Some(Attribute::Text(class)) = self.attributes.get("MATLAB_class") {
            ensure!(!self.attributes.contains_key("MATLAB_empty"), "it is empty");
            let is_number =
                ["double", "single", "logical"].contains(&&**class) || class.contains("int");
            ensure!(is_number, "it is of the class {}, not numbers", class.escape_debug());
            if class == "logical" && encoding.size() == 1 {
                encoding = Encoding::Bool;
            }
        }
        let dataset = self.dataset.with_padded_shape(shape).map_err(explained)?;
        // MATLAB stores its axes in reverse.
        let first = if is_matlab { shape.len().saturating_sub(1) } else { 0 };
        let mut shape: Vec<_> = shape.iter().map(|&length| length as usize).collect();
        if is_matlab {
            shape.reverse();
        }
        let grows = dataset.max_dims().is_some_and(|most| most.get(first) == Some(&u64::MAX));
        let chunk = dataset.chunks().and_then(|own| own.get(first).copied()).unwrap_or(1) as usize;
        let fetch = move |rows| match encoding.size() {
            size @ ..=8 => fetch::<8>(&dataset, first, rows, size),
            size => fetch::<16>(&dataset, first, rows, size),
        };
        let layout = Layout { encoding, big_endian, fortran_order: is_matlab, shape };
        let mut variable = Variable::new(name, layout, size, Box::new(fetch))?;
        (variable.attributes, variable.grows, variable.chunk) = (self.attributes, grows, chunk);
        Ok(variable)
    }
}

/// How elements are stored, and whether big-endian.
fn encoding(datatype: &Datatype) -> Result<(Encoding, bool)> {
    let is_big = |order: &ByteOrder| *order == ByteOrder::BigEndian;
    Ok(match datatype {
        Datatype::FixedPoint { size: size @ (1 | 2 | 4 | 8), signed, byte_order } => {
            let kind = if *signed { Encoding::Signed } else { Encoding::Unsigned };
            (kind((*size).into()), is_big(byte_order))
        }
        Datatype::FloatingPoint { size: size @ (2 | 4 | 8), byte_order } => {
            (Encoding::Float((*size).into()), is_big(byte_order))
        }
        Datatype::Enum { base, members } => match (encoding(base)?, &members[..]) {
            ((own, _), [no, yes])
                if own.size() == 1 && (&*no.name, &*yes.name) == ("FALSE", "TRUE") =>
            {
                (Encoding::Bool, false)
            }
            (own, _) => own,
        },
        Datatype::Compound { size, fields } => {
            if let [real, imaginary] = &fields[..]
                && [("r", "i"), ("real", "imag")].contains(&(&real.name, &imaginary.name))
                && let (Encoding::Float(part), order) = encoding(&real.datatype)?
                && encoding(&imaginary.datatype)? == (Encoding::Float(part), order)
                && [imaginary.byte_offset, *size] == [part as u32, 2 * part as u32]
            {
                return Ok((Encoding::Complex(2 * part), order));
            }
            bail!("a compound type cannot be read: save each field as a variable of its own")
        }
        Datatype::String { .. } | Datatype::VarLen { .. } => {
            bail!("it holds text or lists, not an array of numbers")
        }
        _ => bail!("its type is not one of the usual numbers: save it as float64"),
    })
}

fn attribute(own: &hdf5_reader::Attribute) -> Option<Attribute> {
    let Ok((encoding, big_endian)) = encoding(&own.datatype) else {
        return own.read_string().ok().map(Attribute::Text);
    };
    let shape = vec![own.raw_data.len() / encoding.size()];
    let layout = Layout { encoding, big_endian, fortran_order: false, shape };
    let numbers = layout.decode(&own.raw_data, 0, Some(DType::F64)).ok()?.to_vec().ok()?;
    Some(Attribute::Numbers(numbers, encoding == Encoding::Float(8)))
}

/// An element as it is stored. A reader for each type of number would make every program larger.
#[derive(Clone)]
struct Stored<const N: usize>([u8; N]);

impl<const N: usize> H5Type for Stored<N> {
    fn hdf5_type() -> Datatype {
        Datatype::Opaque { size: N as u32, tag: String::new() }
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> Result<Self, Fault> {
        Ok(Self(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))))
    }

    fn element_size(datatype: &Datatype) -> usize {
        encoding(datatype).map_or(N, |(own, _)| own.size())
    }
}

/// The bytes at `rows` of `axis`, with elements of `size`.
fn fetch<const N: usize>(
    dataset: &Dataset,
    axis: usize,
    rows: Range<usize>,
    size: usize,
) -> Result<Vec<u8>> {
    let mut selection = SliceInfo::all(dataset.ndim());
    let Some(own) = selection.selections.get_mut(axis) else {
        return dataset.read_raw_bytes().map_err(explained);
    };
    *own = SliceInfoElem::Slice { start: rows.start as u64, end: rows.end as u64, step: 1 };
    let elements = dataset.read_slice::<Stored<N>>(&selection).map_err(explained)?;
    let mut bytes = Vec::with_capacity(elements.len() * size);
    elements.iter().for_each(|element| bytes.extend_from_slice(&element.0[..size]));
    Ok(bytes)
}

fn explained(fault: Fault) -> Error {
    match fault {
        Fault::Context { source, .. } => explained(*source),
        Fault::UnsupportedFilter(filter) => {
            let number = filter.trim_start_matches("filter id ");
            let name = PLUG_INS.iter().find(|(own, _)| *own == number);
            let name = name.map(|(_, name)| format!(" ({name})")).unwrap_or_default();
            Error::new(format_args!(
                "it is compressed with filter {number}{name}, which is not read: write it with zlib, \
                 as `nccopy -d1` and `h5repack -f GZIP=1` do"
            ))
        }
        other => invalid(other),
    }
}
