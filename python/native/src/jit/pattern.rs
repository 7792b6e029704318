//! Checks that what a traced function can reach is still as it was, and collects its arrays.
//!
//! `tritonia._jit.reach` makes the patterns. They are matched on every call, so nothing here runs
//! Python unless a pattern holds a function.

use std::ptr;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, ffi};
use smallvec::SmallVec;
use tritonia::Tensor;
use tritonia_core::internal::lengths;

use crate::array::Array;
use crate::buffer;

type Object = Py<PyAny>;

pub struct Pattern {
    test: Test,
    /// The position in [`Found::kept`] that the object takes.
    keep: Option<usize>,
}

enum Test {
    Any,
    /// There is no such key or attribute.
    Absent,
    Is(Object),
    /// Of the same type, and equal.
    Equal(Object),
    /// The object that is kept at this position.
    Alias(usize),
    /// Any array. It may also be of this type, another library's.
    Argument(Object),
    /// An array for this position among the followed ones, of the same type and shape.
    Followed(usize, tritonia::DType, Box<[usize]>),
    /// An object of exactly this type, which passes all these tests.
    Typed(Object, Vec<Pattern>),
    /// A tuple or list with these items.
    Items(Vec<Pattern>),
    /// A dict with these keys in this order.
    Entries(Vec<(Pattern, Pattern)>),
    /// An object whose own dict matches.
    Vars(Box<Pattern>),
    /// An object of this type whose own dict has these entries, as most modules are.
    Object(Object, Vec<(Pattern, Pattern)>),
    /// A mapping with at least these keys.
    Lookup(Vec<(Object, Pattern)>),
    Attributes(Vec<(Object, Pattern)>),
    /// Whatever the object is, this other one matches.
    Beside(Object, Box<Pattern>),
    /// What this function gives for the object matches.
    Derived(Object, Box<Pattern>),
}

/// What a match collects.
#[derive(Default)]
pub struct Found<'py> {
    pub arguments: SmallVec<[Tensor; 2]>,
    /// Each with its position.
    pub followed: SmallVec<[(usize, Bound<'py, Array>); 16]>,
    pub kept: SmallVec<[Option<Bound<'py, PyAny>>; 4]>,
}

impl<'py> Found<'py> {
    fn keep(&mut self, position: usize, object: &Bound<'py, PyAny>) {
        while self.kept.len() <= position {
            self.kept.push(None);
        }
        self.kept[position] = Some(object.clone());
    }
}

impl Pattern {
    /// From a node of `tritonia._jit.patterns`.
    pub fn read(node: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (kind, value) = (node.getattr("kind")?, node.getattr("value")?);
        let children = node.getattr("children")?.try_iter()?.map(|child| Self::read(&child?));
        let mut children = children.collect::<PyResult<Vec<_>>>()?.into_iter();
        let mut only =
            || children.next().map(Box::new).ok_or_else(|| PyValueError::new_err("no child"));
        let keys = || value.extract::<Vec<Object>>();
        let test = match kind.extract::<&str>()? {
            "any" => Test::Any,
            "absent" => Test::Absent,
            "is" => Test::Is(value.unbind()),
            "equal" => Test::Equal(value.unbind()),
            "alias" => Test::Alias(value.extract()?),
            "argument" => Test::Argument(value.unbind()),
            "followed" => {
                let (position, like): (usize, Bound<'_, Array>) = value.extract()?;
                let like = &like.get().own;
                Test::Followed(position, like.dtype(), lengths(like).collect())
            }
            "vars" => Test::Vars(only()?),
            "beside" => Test::Beside(value.unbind(), only()?),
            "derived" => Test::Derived(value.unbind(), only()?),
            "typed" => Test::typed(value.unbind(), children.collect()),
            "items" => Test::Items(children.collect()),
            "entries" => {
                Test::Entries(std::iter::from_fn(|| children.next().zip(children.next())).collect())
            }
            "lookup" => Test::Lookup(keys()?.into_iter().zip(children).collect()),
            "attributes" => Test::Attributes(keys()?.into_iter().zip(children).collect()),
            other => return Err(PyValueError::new_err(format!("no pattern is `{other}`"))),
        };
        Ok(Self { test, keep: node.getattr("keep")?.extract()? })
    }

    /// Whether the object at this address is known to match, without a look at it.
    #[inline(always)]
    fn is_met_by(&self, address: *mut ffi::PyObject) -> bool {
        matches!(&self.test, Test::Is(own) | Test::Equal(own) if own.as_ptr() == address)
            && self.keep.is_none()
    }

    #[inline(always)]
    pub fn matches<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        found: &mut Found<'py>,
    ) -> PyResult<bool> {
        if let Some(position) = self.keep {
            found.keep(position, object);
        }
        // The commonest tests are in line: a small network's call is mostly this.
        match &self.test {
            Test::Is(own) | Test::Equal(own) if own.is(object) => Ok(true),
            Test::Followed(position, dtype, shape) => {
                let Ok(array) = object.cast_exact::<Array>() else { return Ok(false) };
                let own = &array.get().own;
                found.followed.push((*position, array.clone()));
                Ok(own.dtype() == *dtype && lengths(own).eq(shape.iter().copied()))
            }
            Test::Object(class, entries) => {
                Ok(has_type(object, class) && entries_match(entries, &vars(object)?, found)?)
            }
            test => test.passes(object, found),
        }
    }

    /// For a key or an attribute that may be missing.
    fn matches_any<'py>(
        &self,
        object: Option<Bound<'py, PyAny>>,
        found: &mut Found<'py>,
    ) -> PyResult<bool> {
        object.map_or(Ok(matches!(self.test, Test::Absent | Test::Any)), |it| {
            self.matches(&it, found)
        })
    }

    /// Shows the garbage collector all the objects that it holds.
    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        match &self.test {
            Test::Any | Test::Absent | Test::Alias(_) | Test::Followed(..) => Ok(()),
            Test::Is(own) | Test::Equal(own) | Test::Argument(own) => visit.call(own),
            Test::Vars(inner) => inner.traverse(visit),
            Test::Beside(own, inner) | Test::Derived(own, inner) => {
                visit.call(own).and_then(|()| inner.traverse(visit))
            }
            Test::Typed(own, all) => {
                visit.call(own)?;
                all.iter().try_for_each(|inner| inner.traverse(visit))
            }
            Test::Items(all) => all.iter().try_for_each(|inner| inner.traverse(visit)),
            Test::Entries(all) => traverse_entries(all, visit),
            Test::Object(own, all) => visit.call(own).and_then(|()| traverse_entries(all, visit)),
            Test::Lookup(all) | Test::Attributes(all) => (all.iter())
                .try_for_each(|(key, inner)| visit.call(key).and_then(|()| inner.traverse(visit))),
        }
    }
}

fn traverse_entries(
    all: &[(Pattern, Pattern)],
    visit: &PyVisit<'_>,
) -> Result<(), PyTraverseError> {
    all.iter().try_for_each(|(key, value)| key.traverse(visit).and_then(|()| value.traverse(visit)))
}

#[inline(always)]
pub fn all<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> PyResult<bool>,
) -> PyResult<bool> {
    for item in items {
        if !test(item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn has_type(object: &Bound<'_, PyAny>, of: &Object) -> bool {
    object.get_type_ptr().cast() == of.as_ptr()
}

impl Test {
    fn typed(class: Object, mut tests: Vec<Pattern>) -> Self {
        if let [Pattern { test: Self::Vars(inner), .. }] = &mut tests[..]
            && let Self::Entries(entries) = &mut inner.test
        {
            return Self::Object(class, std::mem::take(entries));
        }
        Self::Typed(class, tests)
    }

    fn passes<'py>(&self, object: &Bound<'py, PyAny>, found: &mut Found<'py>) -> PyResult<bool> {
        let py = object.py();
        match self {
            Self::Any => Ok(true),
            Self::Absent => Ok(false),
            Self::Is(own) => Ok(own.is(object)),
            Self::Equal(own) => are_equal(own.bind(py), object),
            Self::Alias(position) => Ok(found
                .kept
                .get(*position)
                .is_some_and(|it| it.as_ref().is_some_and(|it| it.is(object)))),
            Self::Argument(foreign) => {
                found.arguments.push(match object.cast_exact::<Array>() {
                    Ok(array) => array.get().own.clone(),
                    _ if buffer::is_ndarray(object) || has_type(object, foreign) => {
                        buffer::read(object)?
                    }
                    _ => return Ok(false),
                });
                Ok(true)
            }
            Self::Followed(..) | Self::Object(..) => unreachable!("the caller has these"),
            Self::Typed(own, tests) => {
                Ok(has_type(object, own) && all(tests, |test| test.matches(object, found))?)
            }
            Self::Items(items) => {
                let matches = |(own, item): (&Pattern, _)| own.matches(&item, found);
                if let Ok(tuple) = object.cast::<PyTuple>() {
                    return Ok(tuple.len() == items.len() && all(items.iter().zip(tuple), matches)?);
                }
                let Ok(list) = object.cast::<PyList>() else { return Ok(false) };
                Ok(list.len() == items.len() && all(items.iter().zip(list), matches)?)
            }
            Self::Entries(entries) => entries_match(entries, object, found),
            Self::Vars(inner) => inner.matches(&vars(object)?, found),
            Self::Lookup(keys) => all(keys, |(key, inner)| match object.cast::<PyDict>() {
                Ok(dict) => inner.matches_any(dict.get_item(key)?, found),
                Err(_) => inner.matches_any(object.get_item(key).ok(), found),
            }),
            Self::Attributes(names) => all(names, |(name, inner)| {
                inner.matches_any(object.getattr(name.bind(py).cast()?).ok(), found)
            }),
            Self::Beside(other, inner) => inner.matches(other.bind(py), found),
            Self::Derived(f, inner) => inner.matches(&f.bind(py).call1((object,))?, found),
        }
    }
}

/// The object's own dict, for which none of its code is run.
fn vars<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: this gives a new reference or an error.
    unsafe {
        let vars = ffi::PyObject_GenericGetDict(object.as_ptr(), ptr::null_mut());
        Bound::from_owned_ptr_or_err(object.py(), vars)
    }
}

/// PyO3's iterator panics if another thread resizes the dict. This one then merely fails to match.
/// It is given only objects whose type is known to be a dict's.
fn entries_match<'py>(
    entries: &[(Pattern, Pattern)],
    dict: &Bound<'py, PyAny>,
    found: &mut Found<'py>,
) -> PyResult<bool> {
    let (mut position, mut key, mut value) = (0, ptr::null_mut(), ptr::null_mut());
    // SAFETY: the interpreter is held, and anything but a dict has no entries.
    let mut next = || unsafe {
        (ffi::PyDict_Next(dict.as_ptr(), &mut position, &mut key, &mut value) != 0)
            .then_some((key, value))
    };
    // SAFETY: each pointer is the dict's, and becomes owned before any code can change that.
    let owned = |pointer| unsafe { Bound::from_borrowed_ptr(dict.py(), pointer) };
    for (own_key, own_value) in entries {
        let Some((key, value)) = next() else { return Ok(false) };
        let key = (!own_key.is_met_by(key)).then(|| owned(key));
        let value = (!own_value.is_met_by(value)).then(|| owned(value));
        for (own, object) in [(own_key, key), (own_value, value)] {
            if let Some(object) = object
                && !own.matches(&object, found)?
            {
                return Ok(false);
            }
        }
    }
    Ok(next().is_none())
}

fn are_equal(a: &Bound<'_, PyAny>, b: &Bound<'_, PyAny>) -> PyResult<bool> {
    if a.get_type_ptr() != b.get_type_ptr() {
        return Ok(false);
    }
    match (a.cast::<PyFloat>(), b.cast::<PyFloat>()) {
        // NaN is itself, and the two zeros differ.
        (Ok(a), Ok(b)) => Ok(a.value().to_bits() == b.value().to_bits()),
        _ => a.eq(b),
    }
}
